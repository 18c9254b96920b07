// Spares the work of linters that a check runs before its tests.
'use strict';
const path = require('path');
const plan = require('./plan.cjs');

const NAMES = 'eslint|prettier|biome|standard|xo|stylelint|oxlint';
const LINTER = new RegExp(`/node_modules/(\\.bin/|[^/]+/bin/)(${NAMES})(\\.[cm]?js)?$`);
const ONE_CALL_OF_A_LINTER = new RegExp(`^(${NAMES})( [^&|;]*)?$`);
const CACHE_OPTION = '--cache-location';

function isLinter(script) {
  return LINTER.test(script);
}

// A project often keeps this cache in node_modules, where a check's writes are thrown away. The scratch copy's
// temporary folder keeps it instead, so that only the files which changed are linted again.
function keepCacheWarm(script) {
  const index = process.argv.findIndex((word) => word.split('=')[0] === CACHE_OPTION);
  if (index < 0) return;
  const call = JSON.stringify([script, process.cwd(), process.argv]);
  const name = require('crypto').createHash('sha256').update(call).digest('hex').slice(0, 16);
  const cache = path.join(require('os').tmpdir(), `linter-cache-${name}`);
  const wordsOfOption = process.argv[index] === CACHE_OPTION ? 2 : 1;
  process.argv.splice(index, wordsOfOption, CACHE_OPTION, cache);
}

function attachToLinter(script) {
  if (plan.only !== null) process.exit(0); // A run of chosen tests asks nothing of a linter.
  keepCacheWarm(script);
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
  if (plan.only === null || verb !== 'run' || rest.length > 0) return;
  const scripts = packageScripts();
  const hasOtherSteps = `pre${name}` in scripts || `post${name}` in scripts;
  if (!hasOtherSteps && ONE_CALL_OF_A_LINTER.test(scripts[name])) process.exit(0);
}

module.exports = { attachToLinter, attachToPackageManager, isLinter };
