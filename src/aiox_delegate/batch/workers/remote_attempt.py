"""The supervisor of a task that a worker does. It stays on the coordinator, and uses the worker as its executor.

The worker's tree is laid into the task's worktree here. The review, the retries and the caps that follow are then the
same code as for a local task, so no verdict of the worker's counts.
"""

from contextlib import ExitStack, suppress

from msgspec.structs import replace

from aiox_delegate.attempt import supervisor
from aiox_delegate.attempt.reserve_run import Attempt
from aiox_delegate.batch.workers import carried_work, parcels, remote_refs
from aiox_delegate.batch.workers.call_workers import InterruptedCallError, Switchboard
from aiox_delegate.batch.workers.parcels import START, Answer, Order, Start
from aiox_delegate.batch.workers.remote_refs import Remote, RemoteError
from aiox_delegate.calls.describe_call import with_model
from aiox_delegate.calls.spending import Account
from aiox_delegate.git.runner import Git
from aiox_delegate.model.caps import Caps
from aiox_delegate.model.execution import Failure, total
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import key, one_line, shorten
from aiox_delegate.model.transitions import ExecutorResult
from aiox_delegate.process import atomic_files
from aiox_delegate.process.supervise_process import Supervision
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record

_MOST_LOST_WORKERS = 3
_MOST_STARTS = 50
_AFTER_CANCEL_SECONDS = 3
_LEDGER_POLL_SECONDS = 2
_CANCELLED = ExecutorResult(status="cancelled", reason="cancelled")


def supervise(first: Record, life_lock: int) -> None:
    address = first.read("job", Job).options.temporal or ""
    board = Switchboard(address, lambda problem: _say(first.latest(), f"waiting, because {problem}"))

    def execute(attempt: Attempt) -> ExecutorResult:
        return _RemoteAttempt(attempt.record, attempt.run, attempt.job, attempt.turn, board).see_through()

    supervisor.supervise(first, life_lock, execute)


def _say(record: Record, text: str) -> None:
    """Writes to the task's log and to the batch's."""
    run = record.stored()
    batch = record.store.record(run.batch or "")
    run_dir.note_decision(record, run, one_line(text), run.log.name)
    run_dir.note_decision(batch, batch.stored(), one_line(f"{run.task_id}: {text}"), batch.stored().log.name)


class _RemoteAttempt:
    def __init__(self, record: Record, run: Run, job: Job, turn: Turn, board: Switchboard) -> None:
        assert job.options.remote and run.batch and turn.base
        self.record, self.run, self.job, self.turn = record, run, job, turn
        self.batch, self.base = record.store.record(run.batch), turn.base
        self.git = Git.discover(run.checkout)
        self.remote = Remote(self.git, job.options.remote, lambda: Supervision.cancelled)
        self.board = board
        self.account = Account(record)
        self.choice = with_model(run.provider, run, job)
        self.no_workers = remote_refs.unserved(run.provider, job.sandbox)
        self.start = record.get(START, Start) or Start(work=carried_work.earlier_work(record, run, turn))
        self.answers: list[Answer] = []
        self.lost_workers = 0
        self._may_look_again = remote_refs.after(_LEDGER_POLL_SECONDS)

    @property
    def folder(self) -> str:
        return remote_refs.start_folder(self.batch.name, self.run.token, self.start.number)

    def see_through(self) -> ExecutorResult:
        result = None
        while result is None:
            try:
                result = self._one_start()
            except (InterruptedCallError, RemoteError):
                if Supervision.cancelled:
                    result = self._cancel()
                elif self.start.worker or not self._obstacle():
                    raise
        usage = total(answer.result.usage for answer in self.answers)
        return replace(result, usage=usage, session=None)  # The conversation stays on the worker.

    def _one_start(self) -> ExecutorResult | None:
        """None means that the attempt goes on with another start."""
        with ExitStack() as held:
            if self.start.worker is None:
                refusal = self._obstacle() or self._send_order(held)
                if refusal:
                    return refusal
            if self.start.worker is None:
                return None
            answer = self._await_answer(self.start.worker)
            return self._after(answer) if answer else self._after_loss()

    def _obstacle(self) -> ExecutorResult | None:
        if Supervision.cancelled:
            return _CANCELLED
        if reached := self.account.cap_reached(self.job.caps):
            return ExecutorResult(status="blocked", reason=reached, failure="cap")
        if limit := self.account.limit_on(self.choice, self.job.caps):
            return ExecutorResult(status="failed", reason=limit.message, failure=limit.kind)
        if self.account.limit_on(self.no_workers, self.job.caps):
            return ExecutorResult(status="blocked", reason=self.no_workers)
        return None

    def _has_met_obstacle(self) -> bool:
        """A queued task is asked this all the time, and reads the ledger only now and then."""
        if Supervision.cancelled:
            return True
        if not self._may_look_again():
            return False
        self._may_look_again = remote_refs.after(_LEDGER_POLL_SECONDS)
        return self._obstacle() is not None

    def _send_order(self, held: ExitStack) -> ExecutorResult | None:
        """Gives a result only if no order can be sent."""
        project, provider = remote_refs.project_id(self.git), self.run.provider
        slot = self.board.reserve(self.run.token, project, provider, self.job.sandbox, self._has_met_obstacle)
        if slot is None:
            return self._unserved()
        if self.job.caps.limits_usage:  # What the slot's last task spent must be on the ledger first.
            held.enter_context(atomic_files.locked(self.batch.folder / "slots" / key(self.batch.folder / slot)))
        caps = self._share_of_caps(held)
        if caps is None:
            return None
        worker = slot.rpartition("/")[0]
        start = replace(self.start, number=self.start.number + 1, worker=worker)
        commit = parcels.pack(self.git, self._order(worker, caps), self.base, start.work)
        ref = remote_refs.start_folder(self.batch.name, self.run.token, start.number) + "order"
        self.remote.patiently(lambda: self.remote.push(ref, commit), self._note_outage)
        self._save(start)
        _say(self.record, f"at work on {shorten(worker, 100)}")
        return None

    def _share_of_caps(self, held: ExitStack) -> Caps | None:
        """A worker cannot see the batch's ledger, so it gets a part of what is left. None means that nothing is."""
        caps = self.job.caps
        while not self._obstacle():
            with ExitStack() as grant:
                dollars = grant.enter_context(self.account.grant(caps.cost_usd))
                if dollars != 0:
                    held.push(grant.pop_all())
                    tokens = caps.tokens and max(1, caps.tokens - self.account.read().charged.tokens)
                    return replace(caps, cost_usd=dollars, tokens=tokens)
            atomic_files.until(lambda: Supervision.cancelled, 1)
        return None

    def _order(self, worker: str, caps: Caps) -> Order:
        job, run = self.job, self.run
        options = replace(job.options, workdir=None, run_dir=None, story=None, prompt_file=None, images=())
        has_looked_ahead = job.mode == "preflight" and run.previous is not None
        job = replace(job, options=options, caps=caps, mode="yolo" if has_looked_ahead else job.mode)
        feedback = self.turn.feedback
        if self.answers:
            feedback += (
                "\n\nEarlier work on this task was interrupted. The tree holds it: check it, and finish the task."
            )
        return Order(
            worker=worker,
            task_id=run.task_id,
            slug=run.slug,
            provider=run.provider,
            folder=str(run.workdir.relative_to(run.root)),
            base=self.base,
            job=job,
            feedback=feedback.strip(),
        )

    def _await_answer(self, worker: str) -> Answer | None:
        """A worker that is lost may still have pushed its answer."""
        self.board.watch(self.run.token, worker, self.folder, lambda: Supervision.cancelled)
        return self.remote.patiently(lambda: self._take_answer(self.remote), self._note_outage)

    def _take_answer(self, remote: Remote) -> Answer | None:
        commit = remote.fetch(self.folder + "answer", self.run.ref("answer"))
        if commit is None:
            return None
        answer, work = parcels.unpack(self.git, commit, Answer)
        carried_work.take(self.record, self.run, answer, self.start.work or self.base, work)
        self.account.add(answer.spent)
        if answer.spent_more:
            self.account.presume(self.job.caps)
        self.answers.append(answer)
        self._save(replace(self.start, worker=None, work=work or self.start.work))
        return answer

    def _after(self, answer: Answer) -> ExecutorResult | None:
        result = answer.result
        if self.start.number >= _MOST_STARTS:
            return result
        if result.status == "cancelled":  # Somebody stopped the worker, not this task.
            _say(self.record, "its worker was stopped, so the task moves on to another")
            return None
        # Another worker has another login, and a share of the cap can be renewed.
        if result.failure in ("quota", "authentication", "cap"):
            _say(self.record, f"its worker could not go on: {result.reason}")
            return None
        return result

    def _after_loss(self) -> ExecutorResult | None:
        lost = shorten(self.start.worker or "", 100)
        self.remote.patiently(lambda: self._withdraw(self.remote), self._note_outage)
        self.lost_workers += 1
        if self.lost_workers < _MOST_LOST_WORKERS:
            _say(self.record, f"{lost} gave no answer, so the task moves on to another worker")
            return None
        reason = f"{self.lost_workers} workers in a row gave no answer, the last of them {lost}"
        return ExecutorResult(status="blocked", reason=reason)

    def _unserved(self) -> ExecutorResult:
        last = self.answers[-1] if self.answers else None
        if last and last.result.failure in ("quota", "authentication"):  # Every worker's login is spent.
            failure = Failure(last.result.failure, last.result.reason or "", last.resets_at)
            self.account.note_limit(self.choice, failure)
            return last.result
        # The batch's other tasks read this from the ledger, so that they need no roll call of their own.
        self.account.note_limit(self.no_workers, Failure("other", self.no_workers))
        return ExecutorResult(status="blocked", reason=self.no_workers)

    def _cancel(self) -> ExecutorResult:
        """Keeps the work so far if the worker answers in time. Otherwise the worker notices that its order is gone."""
        if self.start.worker is None:
            return _CANCELLED
        has_stopped = self.board.stop(self.run.token, self.start.worker, self.folder)
        remote = Remote(self.git, self.remote.name, remote_refs.after(_AFTER_CANCEL_SECONDS))
        with suppress(RemoteError):
            if not (has_stopped and self._take_answer(remote)):
                self._withdraw(remote)
            return _CANCELLED
        if has_stopped:
            return _CANCELLED
        return replace(_CANCELLED, reason="cancelled, but neither the server nor the remote could tell its worker")

    def _withdraw(self, remote: Remote) -> None:
        self.account.presume(self.job.caps)  # Only the answer would have told what the worker spent.
        remote.delete([self.folder + "order"])
        self._save(replace(self.start, worker=None))

    def _save(self, start: Start) -> None:
        self.start = start
        self.record.write(START, start)

    def _note_outage(self, problem: str) -> None:
        _say(self.record, f"waiting, because {problem}")
