// Reports vitest's results. A reporter that is named on the command line would replace those of the project's
// settings, so vitest's state is taken from whichever built-in reporter starts, and read when the process ends.
'use strict';
const { realpathSync } = require('fs');
const path = require('path');
const { pathToFileURL } = require('url');
const plan = require('./plan.cjs');

const STATUSES = { pass: 'passed', fail: 'failed' };

function report(file, task, names) {
  const state = task.result?.state;
  const message = task.result?.errors?.map((error) => error.message).join('\n');
  if (!task.tasks) {
    plan.report({ file, names, status: STATUSES[state] ?? 'skipped', message });
  } else if (state === 'fail' && message) {
    plan.report({ file, names, status: 'failed', message }); // The file cannot be loaded, or a hook failed.
  }
  for (const each of task.tasks ?? []) report(file, each, [...names, each.name]);
}

function reportAll(vitest) {
  for (const file of vitest.state.getFiles()) report(file.filepath, file, []);
  if (vitest.config.bail && process.exitCode) plan.reportEarlyStop();
}

async function builtInReporters(script) {
  const folder = path.join(path.dirname(realpathSync(script)), 'dist');
  const load = (name) => import(pathToFileURL(path.join(folder, name)));
  return Object.values((await load('node.js')).ReportersMap ?? (await load('reporters.js')).ReportersMap);
}

function listen(script) {
  let vitest;
  function tap({ prototype }) {
    const start = prototype.onInit;
    prototype.onInit = function (instance) {
      vitest ??= instance;
      return start?.call(this, instance);
    };
  }
  // A vitest that is laid out in another way gives no results, which the review says.
  builtInReporters(script).then((reporters) => reporters.forEach(tap), () => {});
  process.on('exit', () => vitest && reportAll(vitest));
}

module.exports = { listen };
