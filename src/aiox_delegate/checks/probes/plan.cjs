// What the review asks of this run, and where the answers go.
'use strict';
const { appendFileSync, readFileSync } = require('fs');
const path = require('path');
const { fileURLToPath } = require('url');

const plan = JSON.parse(readFileSync(path.join(__dirname, 'plan.json'), 'utf8'));
const CLAIM = 'AIOX_PROBE_REPORTER';

// The path within the repository, or undefined for one outside it.
function relative(file) {
  const absolute = file.startsWith('file://') ? fileURLToPath(file) : path.resolve(file);
  const root = plan.roots.find((each) => absolute.startsWith(`${each}/`));
  return root && absolute.slice(root.length + 1);
}

function isSelected(file) {
  return plan.only === null || plan.only.includes(relative(file));
}

// Only the outermost runner reports. One that a test starts is part of that test.
function claimReporting() {
  if (process.env[CLAIM] === __dirname) return false;
  process.env[CLAIM] = __dirname;
  append('runner', '\n');
  return true;
}

// The programs that the tests start then run just as they do for the user.
function leaveTheEnvironment() {
  const others = (process.env.NODE_OPTIONS ?? '').replace(plan.node_option, '').trim();
  if (others) process.env.NODE_OPTIONS = others;
  else delete process.env.NODE_OPTIONS;
}

function outputFile(name) {
  return path.join(__dirname, 'out', name);
}

function append(name, text) {
  try {
    appendFileSync(outputFile(name), text);
  } catch {
    // A test may have dropped its rights. The review then says that the evidence is missing.
  }
}

function report({ file, names, status, message, line }) {
  const row = [relative(file) ?? '', names.join('::'), status, String(message ?? '').slice(0, 2000), line ?? null];
  append(`cases-${process.pid}.jsonl`, `${JSON.stringify(row)}\n`);
}

function reportEarlyStop() {
  append('stopped-early', '\n');
}

module.exports = {
  ...plan,
  append,
  claimReporting,
  isSelected,
  leaveTheEnvironment,
  outputFile,
  relative,
  report,
  reportEarlyStop,
};
