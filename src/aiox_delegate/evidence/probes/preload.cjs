// Node loads this first, because the probe names it in NODE_OPTIONS. It attaches to whichever runner starts.
'use strict';
const path = require('path');
const { isMainThread } = require('worker_threads');
const linters = require('./linters.cjs');
const plan = require('./plan.cjs');

const script = process.argv[1] ?? '';
const TOOL = /\/(npm|npx|yarn|pnpm|corepack|tsc)(-cli)?(\.[cm]?js)?$/;

function isProgram(pattern) {
  return new RegExp(`/node_modules/(${pattern})$`).test(script);
}

function hasOption(pattern) {
  return process.argv.some((word) => pattern.test(word));
}

// Words after `--` are no options.
function addArguments(...words) {
  const end = process.argv.indexOf('--');
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words);
}

function attachToJest() {
  if (hasOption(/^--(outputFile|listTests|showConfig)/)) return;
  addArguments('--json', `--outputFile=${plan.outputFile(`jest-${process.pid}.json`)}`);
  if (plan.only !== null) addArguments(`--filter=${path.join(__dirname, 'jest_filter.cjs')}`, '--passWithNoTests');
}

function attachToVitest() {
  if (hasOption(/^--outputFile(=|$|\.json)/)) return;
  if (!hasOption(/^--reporter/)) addArguments('--reporter=default');
  addArguments('--reporter=json', `--outputFile.json=${plan.outputFile(`jest-${process.pid}.json`)}`);
  if (plan.only !== null) addArguments(...plan.only.map((file) => path.basename(file)), '--passWithNoTests');
}

function attachToRunner() {
  if (isProgram('\\.bin/jest|jest(-cli)?/bin/jest\\.js|react-scripts/scripts/test\\.js')) {
    if (plan.claimReporting()) attachToJest();
  } else if (isProgram('\\.bin/vitest|vitest/vitest\\.mjs')) {
    if (plan.claimReporting()) attachToVitest();
  } else if (isProgram('\\.bin/_?mocha|mocha/bin/_?mocha(\\.js)?')) {
    if (plan.claimReporting()) addArguments(`--require=${path.join(__dirname, 'mocha_hooks.cjs')}`);
  } else {
    require('./node_test.cjs').attach(script);
  }
}

if (linters.isLinter(script)) {
  linters.attachToLinter(script);
} else if (TOOL.test(script)) {
  linters.attachToPackageManager();
} else {
  if (isMainThread) attachToRunner();
  if (plan.statements.some(([file]) => /\.[cm]?[jt]sx?$/.test(file))) require('./statements.cjs').watch();
}
