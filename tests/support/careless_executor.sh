# The executor of the manual's examples. Its first attempt touches a file outside the scope, and its second does not.
if grep -q '^# Attempt 2'; then
    echo 'DEBUG = False' >settings.py
else
    printf 'def greet(name):\n    name = name or "stranger"\n    return f"Hello, {name}!"\n' >greeting.py
    printf '\n    def test_stranger(self):\n        self.assertEqual(greet(""), "Hello, stranger!")\n' >>tests/test_greeting.py
    echo 'DEBUG = True' >settings.py
fi
echo 'greeting.py: AC1'
echo 'tests/test_greeting.py: AC1, AC2'
