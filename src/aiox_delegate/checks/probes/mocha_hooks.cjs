// Root hooks that report mocha's results, and leave out the files that a trial does not need.
'use strict';
const plan = require('./plan.cjs');

if (plan.only !== null) require('./mocha_files.cjs').loadOnlyNeeded();

function select(suite) {
  if (!plan.decides) suite.bail(plan.stops_at_failure);
  suite.tests = suite.tests.filter((test) => plan.isSelected(test.file ?? ''));
  suite.suites.forEach(select);
}

function report(suite) {
  for (const test of suite.tests) {
    const status = test.isPending() ? 'skipped' : test.state;
    if (status) plan.report({ file: test.file ?? '', names: test.titlePath(), status, message: test.err?.message });
    else plan.reportEarlyStop();
  }
  suite.suites.forEach(report);
}

exports.mochaHooks = {
  beforeAll() {
    if (!plan.decides) select(this.test.parent);
  },
  afterAll() {
    report(this.test.parent);
  },
};
