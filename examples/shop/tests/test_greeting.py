import unittest

from greeting import greet


class Greeting(unittest.TestCase):
    def test_name(self):
        self.assertEqual(greet("world"), "Hello, world!")
