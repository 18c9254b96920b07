// Node loads this first, because the probe names it in NODE_OPTIONS. It attaches to whichever runner starts.
'use strict';
const path = require('path');
const { isMainThread, workerData } = require('worker_threads');
const linters = require('./linters.cjs');
const plan = require('./plan.cjs');

// A thread learns the name of its script only after this file has run, so one of ava's is known by its data.
const isAvasThread = !isMainThread && Boolean(workerData?.options?.file && workerData.options.projectDir);
const ownScript = isMainThread ? (process.argv[1] ?? '') : '';
const script = isAvasThread ? '/node_modules/ava/lib/worker/base.js' : ownScript;
const AVAS_WORKER = 'ava/lib/worker/(base|subprocess)\\.js';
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

function turnCoverageOff(option) {
  process.argv = process.argv.filter((word) => !/^--(coverage|collectCoverage)(\.enabled)?(=|$)/.test(word));
  addArguments(option);
}

function attachToJest() {
  if (hasOption(/^--(outputFile|listTests|showConfig)/)) return;
  addArguments('--json', `--outputFile=${plan.outputFile(`jest-${process.pid}.json`)}`);
  if (plan.tests_only) turnCoverageOff('--coverage=false');
  if (plan.stops_at_failure) addArguments('--bail');
  if (plan.only !== null) addArguments(`--filter=${path.join(__dirname, 'jest_filter.cjs')}`, '--passWithNoTests');
}

function attachToVitest() {
  require('./vitest.cjs').listen(script);
  if (plan.tests_only) turnCoverageOff('--coverage.enabled=false');
  if (plan.stops_at_failure) addArguments('--bail=1');
  if (plan.only !== null) addArguments(...plan.only.map((file) => path.basename(file)), '--passWithNoTests');
}

function attachToMocha() {
  addArguments(`--require=${path.join(__dirname, 'mocha_hooks.cjs')}`);
}

function attachToAva() {
  if (process.env.AIOX_PROBE_REPORTER) return;
  if (plan.stops_at_failure) addArguments('--fail-fast');
  if (plan.only === null) return;
  addArguments(...plan.only.map((file) => path.relative('.', path.join(plan.roots[0], file))));
}

const RUNNERS = [
  ['\\.bin/jest|jest(-cli)?/bin/jest\\.js|react-scripts/scripts/test\\.js', attachToJest],
  ['\\.bin/vitest|vitest/vitest\\.mjs', attachToVitest],
  ['\\.bin/_?mocha|mocha/bin/_?mocha(\\.js)?', attachToMocha],
  [AVAS_WORKER, () => require('./ava.cjs').listen()],
];

function attachToRunner() {
  const [, attach] = RUNNERS.find(([pattern]) => isProgram(pattern)) ?? [];
  if (attach && plan.claimReporting()) {
    attach();
    if (plan.decides) plan.leaveTheEnvironment();
  } else if (isProgram('\\.bin/ava|ava/(entrypoints/)?cli\\.m?js')) {
    attachToAva();
  } else if (isMainThread) {
    require('./node_test.cjs').attach(script);
  }
}

if (linters.isLinter(script)) {
  linters.attachToLinter();
} else if (TOOL.test(script)) {
  linters.attachToPackageManager();
} else {
  attachToRunner();
  if (plan.statements.some(([file]) => /\.[cm]?[jt]sx?$/.test(file))) require('./statements.cjs').watch(isProgram(AVAS_WORKER));
}
