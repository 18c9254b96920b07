// Tells which of the watched statements run, from V8's own counters. Source maps lead from compiled code, such as
// TypeScript's, jest's or vitest's, back to the file.
'use strict';
const childProcess = require('child_process');
const { existsSync, readFileSync } = require('fs');
const { SourceMap } = require('module');
const path = require('path');
const { fileURLToPath } = require('url');
const { MessagePort, isMainThread, parentPort, threadId } = require('worker_threads');
const plan = require('./plan.cjs');

const watched = plan.statements.map(([file, line, column], index) => ({ file, line: line - 1, column, index }));

function tell(fact, subject) {
  plan.append('statements.txt', `${fact} ${subject}\n`);
}

// The inspector answers at once within one thread.
function ask(session, method, parameters = {}) {
  let answer;
  session.post(method, parameters, (error, result) => (answer = result));
  return answer;
}

function lineOffsets(text) {
  return [0, ...[...text.matchAll(/\r\n|[\n\r\u2028\u2029]/g)].map((match) => match.index + match[0].length)];
}

function readSourceMap(source, file) {
  const url = [...source.matchAll(/^\/\/# sourceMappingURL=(\S+)/gm)].pop()?.[1];
  if (!url) return undefined;
  try {
    if (url.startsWith('data:')) return JSON.parse(Buffer.from(url.slice(url.indexOf(',') + 1), 'base64'));
    return JSON.parse(readFileSync(path.resolve(path.dirname(file), url), 'utf8'));
  } catch {
    return undefined;
  }
}

// Where the statements stand in a script that holds the file's own text, perhaps inside a wrapper.
function plainOffsets(source, file) {
  const statements = watched.filter((each) => each.file === plan.relative(file));
  if (statements.length === 0) return [];
  const text = readFileSync(file, 'utf8').replace(/^\uFEFF/, '');
  const body = text.replace(/^#!.*/, '');
  const start = source.indexOf(body);
  const lines = lineOffsets(text);
  const shift = start - (text.length - body.length);
  return statements.map(({ index, line, column }) => [index, start < 0 ? [] : [shift + lines[line] + column]]);
}

// Where the statements stand in compiled code. A compiler may leave none of a statement, or write it in pieces.
function mappedOffsets(source, file, payload) {
  const isCompiledInPlace = payload.sources.length === 1 && isWatched(file);
  const original = (name) => (name.startsWith('file:') ? name : path.resolve(path.dirname(file), name));
  const files = new Map(payload.sources.map((name) => [name, plan.relative(isCompiledInPlace ? file : original(name))]));
  for (const each of files.values()) if (each) tell('loaded', each);
  const statements = watched.filter((each) => [...files.values()].includes(each.file));
  if (statements.length === 0) return [];

  const map = new SourceMap(payload);
  const lines = lineOffsets(source);
  const offsets = new Map();
  lines.forEach((start, line) => {
    for (const word of source.slice(start, lines[line + 1]).matchAll(/[\w$]+|\S/g)) {
      const entry = map.findEntry(line, word.index);
      const key = `${files.get(entry.originalSource)}:${entry.originalLine}:${entry.originalColumn}`;
      const startsHere = entry.generatedLine === line && (entry.generatedColumn === word.index || !offsets.has(key));
      if (startsHere) offsets.set(key, [...(offsets.get(key) ?? []), start + word.index]);
    }
  });
  return statements.map((each) => [each.index, offsets.get(`${each.file}:${each.line}:${each.column}`) ?? []]);
}

function isWatched(file) {
  return watched.some((each) => each.file === plan.relative(file));
}

// The narrowest range around an offset has its count. V8 leaves out what did not run since the counters were last read.
function ranAt(ranges, offset) {
  const around = ranges.filter((range) => range.startOffset <= offset && offset < range.endOffset);
  around.sort((one, other) => one.endOffset - one.startOffset - (other.endOffset - other.startOffset));
  return around.length > 0 && around[0].count > 0;
}

// The text that V8 ran. Asking the debugger for it is slow, and needless if nothing has compiled or wrapped the file.
function sourceOf(session, script, file) {
  const [whole] = script.functions[0].ranges;
  const text = existsSync(file) ? readFileSync(file, 'utf8') : '';
  if (whole.startOffset === 0 && whole.endOffset === text.length) return text;
  ask(session, 'Debugger.enable');
  return ask(session, 'Debugger.getScriptSource', { scriptId: script.scriptId })?.scriptSource ?? '';
}

function reportScript(session, script) {
  const file = script.url.startsWith('file://') ? fileURLToPath(script.url) : script.url;
  if (!path.isAbsolute(file) || file.includes('/node_modules/') || !plan.relative(file)) return;
  tell('loaded', plan.relative(file));
  const source = sourceOf(session, script, file);
  const payload = readSourceMap(source, file);
  const places = payload?.sources ? mappedOffsets(source, file, payload) : plainOffsets(source, file);
  const ranges = script.functions.flatMap((each) => each.ranges);
  for (const [index, offsets] of places) {
    if (offsets.length === 0) tell('unknown', index);
    else tell(offsets.some((offset) => ranAt(ranges, offset)) ? 'ran' : 'measured', index);
  }
}

// A node that is started without the probe may run anything, so no statement can then be called unrun.
function noticeEscapes() {
  const apply = (start, self, words) => {
    const environment = words.find((word) => word?.env)?.env ?? process.env;
    const isNode = start.name === 'fork' || /\bnode\b|\.[cm]?[jt]s\b/.test(`${words[0]}`);
    if (isNode && !`${environment.NODE_OPTIONS}`.includes(__dirname)) tell('incomplete', 'javascript');
    return Reflect.apply(start, self, words);
  };
  for (const name of ['exec', 'execFile', 'execFileSync', 'execSync', 'fork', 'spawn', 'spawnSync']) {
    childProcess[name] = new Proxy(childProcess[name], { apply });
  }
}

// Runners may end their workers without an exit event, so those report whenever they say that a file is done.
function reportWhenAFileIsDone(report) {
  const [channel, method] = isMainThread ? [process, 'send'] : [MessagePort.prototype, 'postMessage'];
  const send = channel[method];
  if (!send) return;
  channel[method] = function (message, ...rest) {
    const type = message?.ava?.type ?? message?.type;
    const isJestsAnswer = Array.isArray(message) && message[1]?.testFilePath;
    if (type === 'testfileFinished' || type === 'worker-finished' || message?.taskId !== undefined || isJestsAnswer) report();
    return send.call(this, message, ...rest);
  };
}

function startCounting() {
  try {
    const session = new (require('inspector').Session)();
    session.connect();
    ask(session, 'Profiler.enable');
    ask(session, 'Profiler.startPreciseCoverage', { callCount: true, detailed: true });
    return session;
  } catch {
    return undefined; // This node has no inspector.
  }
}

// Module hooks and compilers have threads that end without notice, and that run none of the project's code.
function isToolThread() {
  if (process.env.VITEST || process.env.JEST_WORKER_ID) return false;
  return !parentPort || `${process.argv[1]}`.includes('/node_modules/');
}

// A thread learns the name of its script only after this file has run.
function announce(id) {
  if (isMainThread) tell('started', id);
  else setImmediate(() => isToolThread() || tell('started', id));
}

function watch(isAvasWorker) {
  const session = startCounting();
  if (!session) {
    // The parent of `node --test` has no inspector, and runs none of the project's code.
    if (!process.execArgv.includes('--test')) tell('incomplete', 'javascript');
    return;
  }
  const id = `${process.pid}-${threadId}-${Date.now()}`;
  announce(id);

  function report() {
    try {
      const scripts = ask(session, 'Profiler.takePreciseCoverage').result;
      for (const script of scripts) reportScript(session, script);
      ask(session, 'Debugger.disable');
      tell('finished', id);
    } catch {
      tell('incomplete', 'javascript'); // The probe must never fail the project's tests.
    }
  }
  noticeEscapes();
  if (process.env.VITEST || process.env.JEST_WORKER_ID || isAvasWorker) reportWhenAFileIsDone(report);
  process.on('exit', report);
}

module.exports = { watch };
