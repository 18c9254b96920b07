"""Coverage-guided fuzzing of the readers: python tests/fuzz/fuzz.py stories|scope_lines|events [libFuzzer options]

Needs atheris. A failing input is saved in the current folder; give its path as an option to run it again.
"""

import sys
from importlib import import_module
from pkgutil import walk_packages

if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["aiox_delegate"]):
        for name in ("aiox_delegate.tasks", "aiox_delegate.providers"):
            for module in walk_packages(import_module(name).__path__, f"{name}."):  # They would load on first use.
                import_module(module.name)
        target = import_module(sys.argv.pop(1))
    atheris.Setup([sys.argv[0], "-max_len=200", "-len_control=0", "-timeout=10", *sys.argv[1:]], target.check)
    atheris.Fuzz()
