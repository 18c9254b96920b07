// Leaves out the test files that a trial does not need.
'use strict';
const plan = require('./plan.cjs');

// Jest 30 expects paths, and earlier versions expect objects. Each ignores the other form.
module.exports = (files) => ({ filtered: files.filter(plan.isSelected).flatMap((test) => [test, { test }]) });
