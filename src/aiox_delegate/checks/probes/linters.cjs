// Spares the work of linters that a check runs before its tests, in a run that asks only about the tests.
'use strict';
const plan = require('./plan.cjs');

const NAMES = 'eslint|prettier|biome|standard|xo|stylelint|oxlint|tsd';
const LINTER = new RegExp(`/node_modules/(\\.bin/|[^/]+/(bin/|dist/)?)(${NAMES})(\\.[cm]?js)?$|/node_modules/(${NAMES})/(dist/)?cli\\.js$`);
const ONE_CALL_OF_A_LINTER = new RegExp(`^(${NAMES})( [^&|;]*)?$`);

function isLinter(script) {
  return LINTER.test(script);
}

function attachToLinter() {
  if (plan.tests_only && !process.env.AIOX_PROBE_REPORTER) process.exit(0); // One that a test starts has to run.
}

function packageScripts() {
  try {
    return JSON.parse(require('fs').readFileSync('package.json', 'utf8')).scripts ?? {};
  } catch {
    return {};
  }
}

// Starting `npm run lint` only to end the linter would take as long as the chosen tests do.
function attachToPackageManager() {
  const [verb, name, ...rest] = process.argv.slice(2);
  if (!plan.tests_only || process.env.AIOX_PROBE_REPORTER || verb !== 'run' || rest.length > 0) return;
  const scripts = packageScripts();
  const hasOtherSteps = `pre${name}` in scripts || `post${name}` in scripts;
  if (!hasOtherSteps && ONE_CALL_OF_A_LINTER.test(scripts[name])) process.exit(0);
}

module.exports = { attachToLinter, attachToPackageManager, isLinter };
