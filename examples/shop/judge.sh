# The demo's scripted judge. It reads the prompt, as a model would, and has two fixed answers.
defects=''
if grep -q 'name.title()'; then
    defects='{"path": "greeting.py", "quote": "name.title()", "reason": "Names such as McKay are now misspelt.",
      "test": {"path": "tests/test_spelling.py", "content": "import unittest\n\nfrom greeting import greet\n\n\nclass Spelling(unittest.TestCase):\n    def test_mckay(self):\n        self.assertEqual(greet(\"McKay\"), \"Hello, McKay!\")\n"}}'
fi

cat <<JSON
{"criteria": [{"id": "AC1", "met": true, "path": "greeting.py", "quote": "or 'stranger'", "reason": "An empty name falls back."}],
 "files": [{"path": "greeting.py", "required_by": ["AC1"], "reason": "It holds the greeting."},
           {"path": "tests/test_greeting.py", "required_by": ["AC1"], "reason": "It tests the greeting."}],
 "defects": [$defects]}
JSON
