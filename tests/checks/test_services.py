"""Real PostgreSQL and Redis, started by `review.services` as the manual says, for a user who is not root."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from aiox_delegate.system.sandbox import bubblewrap
from support.project import EDIT, ProjectOfAUser
from support.runners import need

pytestmark = pytest.mark.slow

MANUAL = (Path(__file__).parents[2] / "docs/checks.md").read_text()
MIGRATIONS = {
    "shop/migrations/1.sql": "create table orders (id serial primary key, weight int not null);\n",
    "migrate.sh": 'for file in shop/migrations/*.sql; do psql -qv ON_ERROR_STOP=1 -h localhost -f "$file" shop; done\n',
    "tests/orders.sh": """\
test "$(redis-cli incr visits)" = 1
test "$(psql -qAth localhost -c 'insert into orders (weight) values (5) returning id' shop)" = 1
""",
}


@pytest.mark.skipif(sys.platform != "linux" or bool(bubblewrap.trouble()), reason="needs bubblewrap")
def test_each_run_of_the_checks_has_databases_of_its_own(tmp_path):
    need("pg_lsclusters", "redis-server")
    project = ProjectOfAUser(tmp_path)
    script = re.search(r"```sh\n(# scripts/test-db.sh.*?)```", MANUAL, re.DOTALL)[1]
    project.write(MIGRATIONS | {"scripts/test-db.sh": script})
    services = "['sh scripts/test-db.sh', 'sh -e migrate.sh']"
    project.configure(f"review: {{services: {services}, checks: [sh -ex tests/orders.sh]}}\n")

    run = project.run(f"{EDIT}; echo 'alter table orders add note text;' > shop/migrations/2.sql", "--worktree")
    for again in ((), ("--rerun",)):
        review = project.review(run, *again)
        assert review.items["checks"] == "pass", review.json["checks"]

    broken = project.review(project.run("echo 'alter table nothing add note text;' > shop/migrations/2.sql"))
    assert broken.items["checks"] == "fail" and '"nothing" does not exist' in broken.json["checks"][0]["tail"]
    listing = subprocess.run([shutil.which("ps"), "-eo", "args"], capture_output=True, text=True).stdout
    assert "/tmp/test-db" not in listing
