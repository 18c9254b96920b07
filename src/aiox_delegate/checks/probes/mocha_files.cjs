// Keeps mocha from loading the test files that a trial does not need, since that takes longer than the chosen tests.
'use strict';
const { readFileSync, realpathSync } = require('fs');
const { createRequire } = require('module');
const plan = require('./plan.cjs');

// How an unindented line may start in a file that only declares tests.
const DECLARES = /^(?:$|[\s})\]`]|\/[/*]|['"]use strict|(?:const|let|var|function|describe|it)\b|import [\w{*])/;
const SETS_UP_OTHERS = /\b(?:global|globalThis|process\.env)(?:\.\w+|\[.+\]) *=[^=]|\.use\(|\.should\(\)|['"]should['"]|register['"]/;

// Mocha's files share one process, so a file with root hooks, globals or plugins serves the others.
function isNeeded(file) {
  if (plan.isSelected(file)) return true;
  const source = readFileSync(file, 'utf8');
  const hasTests = /^(?:describe|it)\b/m.test(source);
  return !hasTests || SETS_UP_OTHERS.test(source) || !source.split('\n').every((line) => DECLARES.test(line));
}

function loadOnlyNeeded() {
  let mocha;
  try {
    const exported = createRequire(realpathSync(process.argv[1]))('mocha');
    mocha = (exported.default ?? exported).prototype;
  } catch {
    return; // All files are then loaded, and the root hooks choose among their tests.
  }
  const load = mocha?.loadFilesAsync;
  if (!load) return;
  mocha.loadFilesAsync = function (...options) {
    const hasChosenFile = this.files.some(plan.isSelected);
    if (hasChosenFile) this.files = this.files.filter(isNeeded);
    return load.apply(this, options);
  };
}

module.exports = { loadOnlyNeeded };
