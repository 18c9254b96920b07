"""The manual's list of findings, and the advice that ends their messages, are checked against the source."""

import ast
import re
from collections import defaultdict
from pathlib import Path

from aiox_delegate.verdict.advice import ADVICE

TOP = Path(__file__).parents[2]
SOURCES = [path.read_text() for path in TOP.glob("src/**/*.py") if "store" not in path.relative_to(TOP).parts]


def parameters(definition):
    if isinstance(definition, ast.ClassDef):
        return [field.target.id for field in definition.body if isinstance(field, ast.AnnAssign)]
    return [each.arg for each in definition.args.args if each.arg != "self"]


def rules_in_the_source():
    """Every word that reaches a parameter named `rule`, in the modules that make findings."""
    modules = [ast.parse(text) for text in SOURCES if re.search(r"\b(?:Finding|Weakness|Tell|Damage|Review)\b", text)]
    nodes = [node for module in modules for node in ast.walk(module)]
    positions = defaultdict(set)  # Where `rule` stands among the parameters of a function or a class.
    values = defaultdict(list)  # What a name is set to, or what a function returns.
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and "rule" in parameters(node):
            positions[node.name].add(parameters(node).index("rule"))
        if isinstance(node, ast.FunctionDef):
            values[node.name] += [each.value for each in ast.walk(node) if isinstance(each, ast.Return)]
        if isinstance(node, ast.Assign):
            values[ast.unparse(node.targets[0])].append(node.value)

    def words(node):
        match node:
            case ast.Constant(value=str(word)):
                return {word}
            case ast.IfExp():
                return words(node.body) | words(node.orelse)
            case ast.BoolOp():
                return set().union(*map(words, node.values))
            case ast.Name(id=name) | ast.Call(func=ast.Name(id=name)):
                return set().union(*map(words, values.pop(name, ())))
        return set()

    rules = set()
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        name = ast.unparse(call.func).rpartition(".")[2]
        arguments = [each.value for each in call.keywords if each.arg == "rule"]
        arguments += [call.args[index] for index in positions[name] if index < len(call.args)]
        rules.update(*map(words, arguments))
    return rules


def test_the_manual_lists_each_rule_once_and_no_other():
    page = (TOP / "docs/findings.md").read_text()
    rows = re.findall(r"(?m)^\| (`.*?`) \| (?:fails|doubt|open|note) \|", page)
    assert sorted(re.findall(r"`(.*?)`", " ".join(rows))) == sorted(rules_in_the_source())


def test_advice_is_given_only_for_rules_that_exist():
    assert ADVICE.keys() <= rules_in_the_source()
