// Reports ava's results, from what each of its workers tells the main process. Ava has no reporter that can be added.
'use strict';
const { MessagePort, isMainThread, workerData } = require('worker_threads');
const plan = require('./plan.cjs');

const STATUSES = { 'test-passed': 'passed', 'test-failed': 'failed' };

function listen() {
  let options = workerData?.options;
  let hasTests = false;

  function hear({ type, title, err, skip, todo }) {
    const file = options?.file ?? '';
    const message = err?.summary ?? err?.message;
    hasTests ||= type === 'selected-test';
    if (STATUSES[type]) plan.report({ file, names: [title], status: STATUSES[type], message });
    if (type === 'selected-test' && (skip || todo)) plan.report({ file, names: [title], status: 'skipped' });
    if (type === 'uncaught-exception' && !hasTests) plan.report({ file, names: [], status: 'failed', message });
    if (type === 'test-failed' && options?.failFast) plan.reportEarlyStop();
  }

  const [channel, method] = isMainThread ? [process, 'send'] : [MessagePort.prototype, 'postMessage'];
  const send = channel[method];
  channel[method] = function (message, ...rest) {
    if (message?.ava) hear(message.ava);
    return send.call(this, message, ...rest);
  };

  // A child process is sent its options. A listener of ours would keep it alive.
  const { emit } = process;
  process.emit = function (event, ...details) {
    if (event === 'message') options ??= details[0]?.ava?.options;
    return emit.call(this, event, ...details);
  };
}

module.exports = { listen };
