"""Stories, tasks, plans and prompts: finding them, reading them, and writing news into them."""
