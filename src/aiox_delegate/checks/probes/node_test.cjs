// Reports the results of node's own runner. A second reporter would change what the project's command prints, and
// clash with one that it names, so the tests are watched as the async resources that they are.
'use strict';
const plan = require('./plan.cjs');

function namesOf(test) {
  return test.parent ? [...namesOf(test.parent), test.name] : [];
}

function statusOf(test) {
  if (test.skipped || test.isTodo) return 'skipped';
  return test.passed ? 'passed' : 'failed';
}

function report(script, resources, crash) {
  const tests = resources.filter((each) => each.parent && !['Suite', 'TestHook'].includes(each.constructor.name));
  const ended = tests.filter((test) => test.endTime && !test.filtered);
  for (const test of ended) {
    const status = statusOf(test);
    const message = status === 'failed' ? (test.error?.cause?.message ?? test.error?.message) : '';
    plan.report({ file: script, names: namesOf(test), status, message, line: test.loc?.line });
  }
  if (crash && process.env.NODE_TEST_CONTEXT) {
    plan.report({ file: script, names: [], status: 'failed', message: crash.message });
  }
}

function attach(script) {
  const isRunner = process.execArgv.includes('--test');
  const isNamedAsTest = /test|spec/i.test(plan.relative(script) ?? '') && !script.includes('/node_modules/');
  const isTestFile = Boolean(process.env.NODE_TEST_CONTEXT) || (isNamedAsTest && !isRunner);
  if (!isTestFile || process.env.AIOX_PROBE_REPORTER === __dirname) return;
  if (process.env.NODE_TEST_CONTEXT && !plan.isSelected(script)) process.exit(0);

  const resources = [];
  let crash;
  function init(id, type, trigger, resource) {
    if (type === 'Test' && (resources.length > 0 || plan.claimReporting())) resources.push(resource);
  }
  require('async_hooks').createHook({ init }).enable();
  process.on('uncaughtExceptionMonitor', (error) => {
    if (resources.length === 0) crash = error;
  });
  process.on('exit', () => report(script, resources, crash));
}

module.exports = { attach };
