import pytest

from support.workers import Cluster, temporal_program


@pytest.fixture
def cluster(project):
    cluster = Cluster(project, temporal_program())
    try:
        cluster.start_server()
        yield cluster
    finally:
        if (project.root / ".git/aiox/runs").exists():
            project.delegate("cancel", "last")
        cluster.close()
