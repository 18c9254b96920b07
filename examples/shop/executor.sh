# The demo's scripted executor. It reads the prompt, as a provider would, and has two fixed answers.
if grep -q '^# Attempt 2'; then
    name='name' greeted='world'
else
    # This attempt capitalises every name, which nobody asked for, and bends the old test to fit.
    name='name.title()' greeted='World'
fi

cat >greeting.py <<PYTHON
def greet(name):
    return f"Hello, {$name or 'stranger'}!"
PYTHON

cat >tests/test_greeting.py <<PYTHON
import unittest

from greeting import greet


class Greeting(unittest.TestCase):
    def test_name(self):
        self.assertEqual(greet("world"), "Hello, $greeted!")

    def test_stranger(self):
        self.assertEqual(greet(""), "Hello, stranger!")
PYTHON

echo 'greeting.py: AC1'
echo 'tests/test_greeting.py: AC1, AC2'
echo 'AC1: tests/test_greeting.py::Greeting::test_stranger'
