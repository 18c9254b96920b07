"""What headings, labels and statuses mean, in English, Portuguese and Spanish."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, TypeVar

from aiox_delegate.model.task import State
from aiox_delegate.model.text import visible

Role = Literal[
    "criteria", "success", "done", "gates", "allowed", "forbidden", "reading", "scope", "files", "non-goals",
    "checks", "testing", "tasks", "goal", "story", "notes", "steps", "inputs", "definition", "depends", "blocks",
    "status", "metadata", "file list", "change log", "dev record", "qa", "evidence", "history", "never", "roles",
    "test cases",
]  # fmt: skip
Meaning = TypeVar("Meaning")

# Accounts of work done. Nothing in them is read as a demand.
RECORDS: frozenset[Role] = frozenset({"file list", "change log", "dev record", "qa", "evidence", "history"})

_WORD = re.compile(r"[^\W_]+")
_FILLERS = frozenset("a an the to of for be and or o os as de do da dos das e ou el la los las del y para".split())


def words(text: str) -> list[str]:
    """Lower-case words without accents, markup or emoji."""
    if not text.isascii():
        letters = unicodedata.normalize("NFD", visible(text))
        text = "".join(char for char in letters if not unicodedata.combining(char))
    return _WORD.findall(text.lower())


def key(text: str) -> str:
    """The form in which phrases are compared: `✅ Critérios de Aceite:` is `criterios aceite`."""
    return " ".join([word for word in words(text) if word not in _FILLERS])


def table(phrases: dict[Meaning, str]) -> dict[str, Meaning]:
    """Turns each meaning's comma-separated phrases into a table from the phrase's key to the meaning."""
    meanings = {}
    for meaning, listed in phrases.items():
        for phrase in listed.split(","):
            meanings[key(phrase)] = meaning
    return meanings


def _set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_ROLES: dict[str, Role] = table({
    "criteria": "acceptance criteria, acceptance criterion, acceptance, criteria, acs, ac, done when, "
    "acceptance scenarios, acceptance scenario, cenarios de aceite, cenarios de aceitacao, escenarios de aceptacion, "
    "validation and acceptance, it is done when, pronto quando, terminado cuando, "
    "criterios de aceite, criterio de aceite, criterios de aceitacao, criterio de aceitacao, criterios, "
    "criterios de aceptacion, criterio de aceptacion",
    "success": "success criteria, pass criteria, exit criteria, completion criteria, acceptance tests, "
    "criterios de sucesso, criterios de exito",
    "done": "definition of done, definition of done checklist, dod, dod checklist, done criteria, definicao de pronto, "
    "definicao de done, definicao de concluido, definicao de feito, criterio de done, criterios de done, "
    "criterio de pronto, criterios de pronto, definicion de hecho, definicion de terminado, definicion de done",
    "gates": "quality gate, quality gates",
    "allowed": "allowed, allow, allowed scope, may modify, may edit, may change, only modify, only edit, only touch, "
    "modify only, edit only, change only, can modify, can edit, write scope, writable, pode alterar, pode modificar, "
    "pode editar, puedes modificar, puedes editar, permitido, permitidos, escopo permitido, alcance permitido",
    "forbidden": "forbidden, forbid, forbidden scope, disallowed, not allowed, off limits, ask before, proibido, "
    "leave alone, leave untouched, hands off, proibidos, prohibido, prohibidos, nao permitido, no permitido",
    "reading": "read only, readonly, for reading, reference, references, referencia, referencias, somente leitura, "
    "apenas leitura, solo lectura, related, related files, see also",
    "scope": "scope, in scope, in, escopo, no escopo, dentro do escopo, alcance, ambito",
    "files": "files, paths, affected files, files affected, arquivos, arquivos afetados, ficheiros, archivos, "
    "archivos afectados",
    "non-goals": "non goals, non goal, nongoals, out of scope, scope out, out, not in scope, not included, excluded, "
    "fora do escopo, escopo out, fora, nao objetivos, nao inclui, nao incluido, nao fazer, o que nao fazer, "
    "nao fazer nesta story, fuera de alcance, "
    "no objetivos, no incluye, what this story does not include",
    "checks": "checks, check commands, validation commands, validation command, verification commands, test command, "
    "test commands, required checks, checks to run, comandos de validacao, comando de validacao, comandos de teste, "
    "comandos de verificacao, comandos de validacion, comandos de verificacion, comandos de prueba",
    "testing": "testing, tests, test, test plan, testing strategy, testing requirements, testing standards, "
    "testing expectations, testing checklist, how to test, validation, verification, verify, testes, "
    "plano de testes, como testar, "
    "estrategia de testes, validacao, validacoes, verificacao, pruebas, validacion, verificacion",
    "never": "never, ask first, must not, nunca",
    "test cases": "required test cases",
    "roles": "suggested roles, suggested role",
    "tasks": "tasks, subtasks, tasks acceptance, tasks subtasks, task breakdown, task list, technical tasks, "
    "implementation tasks, "
    "implementation checklist, tarefas, subtarefas, tarefas subtarefas, tarefas tecnicas, tasks tecnicas, "
    "tarefas de implementacao, tasks de implementacao, checklist de implementacao, tareas, tareas subtareas",
    "goal": "goal, objective, purpose, objetivo, proposito",
    "story": "story, user story, story statement, historia, historia de usuario",
    "notes": "notes, note, dev notes, technical notes, context, background, notas, nota, notas tecnicas, contexto, "
    "observacoes",
    "steps": "steps, execution steps, execution, execution flow, workflow, usage, process, passos, pasos",
    "inputs": "inputs, input, task inputs, parameters, entrada, entradas, parametros",
    "definition": "task definition, autoclaude",
    "depends": "depends on, depends, dependencies, dependency, blocked by, prerequisite stories, depende, "
    "dependencias, dependencia, bloqueado por, bloqueada por",
    "blocks": "blocks, unblocks, downstream, dependents, required by, bloqueia, desbloqueia, bloquea",
    "status": "status, story status, current status, status atual, estado, situacao",
    "metadata": "metadata, meta, story metadata, task metadata, story info, story information, story details, "
    "quick reference, executor assignment, metadados, metadatos, informacoes, informacoes gerais",
    "file list": "file list, files list, list of files, lista de arquivos, lista de ficheiros, lista de archivos",
    "change log": "change log, changelog, change history, revision history, version history, historico, "
    "historico de alteracoes, historico de mudancas, registro de alteracoes, registro de mudancas, log de mudancas, "
    "registro de cambios, historial de cambios",
    "dev record": "dev agent record, dev record, completion notes, completion notes list, debug log, "
    "debug log references, agent model used, registro do agente, notas de conclusao",
    "qa": "qa, senior developer review, code review, review findings, review notes, po validation, po review, "
    "validacao po, sign off",
    "evidence": "delegation evidence",
    "history": "execution history, resume attempt history",
})  # fmt: skip

NEGATIONS = _set("not never dont t cannot nao no nunca")  # `t` is what is left of "n't".
# It parts a negation from its verb, as in "Do not, at this stage, modify".
_ASIDE = r"(?i)(?:(?<=not)|(?<=n't)|(?<=never))[*_]*+(?:,[^,]{1,60},| \([^()]{1,60}\))"
_PLAINER = {
    r"(?<![\w*/])[*_]{1,3}(not|never)[*_]{1,3}(?![\w*/])": r"\1",
    r"(not|never|n't)([*_]*+),? (?:ever|under any \w+|for any reason)\b,?": r"\1\2",
    r"\bunder no circumstances?,?(?: (?:should|may|must) you)?": "never",
    r"\byou may not\b": "you must not",
}
_QUALIFIERS = r"^(?:[\d ]++|(?:explicit|expected|strict) |(?:this|esta) (?:story|task|historia) )+"
_FILES = _set("file files path paths directories folders arquivo arquivos ficheiro ficheiros caminhos archivos rutas")
_CODE = _set("code components modules")
_TOUCH = _set("touch modify change edit alter update tocar modificar alterar editar mexer mudar cambiar atualizar")
_TOUCHED = _set("touched modified changed edited updated tocados modificados alterados editados atualizados")
_CHANGING = (
    "touch", "modif", "chang", "edit", "alter", "updat", "toc", "toqu", "mex", "mud", "cambi", "atualiz", "actualiz",
)  # fmt: skip
_WITHOUT = _set("without avoid sem sin evitar evite nenhuma ningun")
_UNCHANGED = _set("unchanged untouched unmodified intact inalterado inalterados intacto intactos")
_AUXILIARIES = _FILLERS | _FILES | _set(
    "is are must should shall may can will don doesn mustn shouldn won stay stays remain remains make any it this "
    "these them please only just needed required deve devem pode podem ser se este esse so somente apenas es debe "
    "debes deben puede puedes pueden solo"
)  # fmt: skip
_MAKE = _set("create add delete remove criar adicionar remover deletar excluir apagar crear eliminar borrar")
_MADE = _set("created added deleted removed criados removidos deletados creados eliminados")
_FUTURE = _set("to will may can should must serem ser serao podem")
_ALLOWED = _set("allowed scope writable editable target permitidos permitidas escopo alcance")
_FORBIDDEN = _set("forbidden protected disallowed avoid limits excluded proibidos protegidos prohibidos prohibidas")
_READING = _set("read reading readonly reference references ler leitura referencia leer lectura")
_HANDS_OFF = table({
    True: "not change, read, reading, readonly, read reference, read context, reference, context, see, keep, leave, "
    "keep not change, leave not change, leave alone, avoid, forbidden, protected, excluded, off limits, out scope, "
    "not allowed, leitura, referencia, contexto, lectura, manter, mantener, proibido, prohibido, fora escopo"
})  # fmt: skip
_GO_AHEAD = _set("ok fine allowed freely exception only permitido excecao excepcion apenas somente solo")
_VERDICTS = _set(
    "verification validation verified review results result status coverage mapping traceability check met assessment "
    "report evidence verificacao validacao revisao resultados resultado cobertura rastreabilidade verificacion"
)


def role_of(title: str) -> Role | None:
    """What a heading or label introduces. Its numbering and any remark after it do not count."""
    return _role_of(title[:160])


@lru_cache(maxsize=4096)
def _role_of(title: str) -> Role | None:
    head = re.split(r"[:(\[—–]| - ", title, maxsplit=1)[0]
    name = re.sub(_QUALIFIERS, "", key(head))
    remark = " ".join(re.findall(r"\([^()]*\)", title))
    if name == "scope":
        side = _ROLES.get(key(title[len(head) :]))  # The title may go on, as in "Scope: forbidden".
        if side in ("allowed", "forbidden", "non-goals"):
            return side
    if name in _ROLES and not (_ROLES[name] == "files" and remark):
        return _ROLES[name]
    if "`" in head or re.match(r"(?:ac|ca|task|step|story|tarefa|phase|fase) ?\d", name):
        return None
    return _role_by_words(head, name, remark) or _ROLES.get(name)


def _role_by_words(head: str, name: str, remark: str) -> Role | None:
    said = set(words(head))
    if "qa" in said and said & (_VERDICTS | {"gate", "notes"}):
        return "qa"
    if any(phrase in name for phrase in ("acceptance criteria", "criterios aceit", "criterios acept")):
        return "qa" if said & _VERDICTS else "criteria"
    return _role_of_files(head.rpartition("; ")[2], remark)


def _gist(text: str) -> str:
    """What a phrase comes down to: `must not be modified`, `não mexer` and `untouched` are all `not change`."""
    said, gist = words(text), []
    for before, word in zip(["", *said], said, strict=False):
        if word in _UNCHANGED:
            gist.append("not change")
        elif word in NEGATIONS or word in _WITHOUT:
            # After a verb, the Portuguese "no" means "in the".
            gist += [] if word == "no" and before in _TOUCH | _MAKE else ["not"]
        elif word not in _AUXILIARIES:
            gist.append("change" if word.startswith(_CHANGING) else word)
    return " ".join(gist)


def is_hands_off(clause: str) -> bool:
    """Whether a remark says only that a file is not to change. `Do not change the exports` says less."""
    return _gist(clause) in _HANDS_OFF or key(clause) in _HANDS_OFF


def without_emphasis(text: str) -> str:
    """Turns "You may **not**, under any circumstances, edit" into "you must not edit"."""
    for emphatic, plain in _PLAINER.items():
        text = re.sub(emphatic, plain, text, flags=re.IGNORECASE)
    return text


def prohibits(text: str) -> bool:
    """Whether this forbids a change, as `Do not forget to update` does not."""
    plain = re.sub(_ASIDE, " ", without_emphasis(text))
    return " not change " in f" {_gist(plain)} "


def permits(clause: str) -> bool:
    said = set(words(clause))
    is_leave = said & _GO_AHEAD or (said & {"may", "can", "pode", "puede"} and "change" in _gist(clause))
    return bool(is_leave) and not said & (NEGATIONS | _READING)


def _role_of_files(head: str, remark: str) -> Role | None:
    """Lists of files go by too many names for a table, but their names are made of few words."""
    if _forbids_changes(head, remark):
        return "forbidden"
    said = set(words(head))
    if not said & _FILES:
        is_a_list_of_code = len(said) <= 5 and said & _CODE and "to" in said and said & _TOUCH
        return "allowed" if is_a_list_of_code and not said & (NEGATIONS | _READING) else None
    said.update(words(remark))
    is_negated = said & {"not", "nao", "out", "outside", "fora", "fuera"}
    if said & _FORBIDDEN or (said & _ALLOWED and is_negated):
        return "forbidden"
    if said & _READING:
        return "reading"
    if len(said) > 9 or "not" in _gist(f"{head} {remark}".replace(" no ", " ")).split():
        return None
    return _role_of_changing_files(said)


def may_name_files_to_change(title: str) -> bool:
    """Whether this is a title such as "New files" or "Modified", which a plan and a record both use."""
    said = set(key(title[:160]).split()) - _FILES
    return bool(said) and said <= _TOUCHED | _MADE | {"new", "test", "novos", "nuevos"}


def orders_a_change(title: str) -> bool:
    """Whether this is a title such as "Modify" or "Create or edit"."""
    said = set(key(title[:160]).split())
    return bool(said) and said <= _TOUCH | _MAKE


def _forbids_changes(head: str, remark: str) -> bool:
    """Titles such as "No changes needed" and "Schema unchanged" are reports, unless they speak of files."""
    said, remarked = set(words(head)), set(words(remark))
    is_order = (said | remarked) & _TOUCH or said & _FILES or " changes to " in head.lower()
    return bool(is_order) and (prohibits(head) or prohibits(remark))


def _role_of_changing_files(said: set[str]) -> Role | None:
    """Files that are still to change are the scope. Files that have changed are a record."""
    if said & (_TOUCHED | _MADE):
        return "allowed" if said & _FUTURE else "file list"
    is_planned = said & (_TOUCH | _MAKE) and said & (_FUTURE | {"a", "para", "por"})
    if is_planned or (said & _ALLOWED and len(said) <= 4):
        return "allowed"
    return None


Stage = Literal["draft", "ready", "blocked", "shelved", "review", "finished"]
_STAGES: dict[str, Stage] = table({
    "draft": "draft, not ready, drafted, drafting, proposed, rascunho, borrador, esboco",
    "ready": "ready, approved, to do, todo, backlog, planned, pending, in progress, inprogress, failed, active, "
    "open, new, not started, started, doing, wip, in development, "
    "pronto, pronta, aprovado, aprovada, pendente, em andamento, em progresso, listo, pendiente, en progreso",
    "blocked": "blocked, bloqueado, bloqueada",
    "shelved": "deferred, paused, on hold, postponed, parked, shelved, suspended, icebox, rejected, declined, "
    "abandoned, dropped, withdrawn, descoped, deprecated, duplicate, skipped, not planned, won t, wont, wontfix, "
    "awaiting operator, awaiting human, awaiting user, needs human, "
    "wontdo, will not, adiado, adiada, pausado, pausada, em pausa, em espera, suspenso, suspensa, rejeitado, "
    "rejeitada, descartado, descartada, diferido, diferida, postergado, postergada, aplazado, aplazada, pospuesto, "
    "pospuesta, en pausa, en espera, rechazado, rechazada",
    "review": "review, ready for review, readyforreview, in review, inreview, under review, code review, "
    "needs review, awaiting review, pending review, ready for qa, in qa, qa, em revisao, em review, revisao, "
    "awaiting qa, pending qa, em qa, aguardando qa, aguardando review, aguardando revisao, pendente de revisao, "
    "pronto para revisao, pronta para revisao, pronto para review, en revision, listo para revision",
    "finished": "done, complete, completed, finished, implemented, merged, closed, shipped, released, deployed, "
    "implementation complete, dev complete, "
    "ready for done, ready for merge, ready for deploy, cancelled, canceled, superseded, obsolete, archived, "
    "concluido, concluida, completo, completa, finalizado, finalizada, implementado, implementada, feito, entregue, "
    "cancelado, cancelada, completado, completada, terminado, terminada, hecho",
})  # fmt: skip
_WAITING = _set("backlog todo planned pending open pendente pendiente")


def stage_of(status: str) -> Stage | None:
    """The longest known phrase that the status starts with decides: `Ready for Review` is not `Ready`."""
    said = key(status[:160]).split()
    if said and said[0] in _WAITING and _opening_stage(said[1:]) == "shelved":  # As in "Backlog — deferred".
        return "shelved"
    return _opening_stage(said)


def _opening_stage(said: list[str]) -> Stage | None:
    for count in (3, 2, 1):
        phrase = " ".join(said[:count])
        if phrase in _STAGES:
            return _STAGES[phrase]
    return None


def state_of(status: str | None) -> State:
    stage = stage_of(status or "") or "ready"
    return "finished" if stage == "review" else stage


_NOTHING = table({
    True: "none, n a, na, nothing, null, tbd, todo, no response, nenhum, nenhuma, nada, ninguno, ninguna, a definir"
})  # fmt: skip
_WITHDRAWN = (
    r"(?i:descoped|dropped|removed|deferred|out of scope|no longer \w+)(?:[,:;].*| (?:to|by|in|from|until) .*)?"
)
_STRUCK_OUT = rf"(?:~~[^~]+~~|<(del|s)>[^<]+</\1>)(?: \([^()]*\)| [-—–] {_WITHDRAWN})?"


def is_blank(text: str) -> bool:
    """Whether this stands for nothing: a dash, `None`, a template's `[placeholder]`, or a line that is struck out."""
    without_sub_items = re.split(r"\n *- ", text, maxsplit=1)[0]
    if re.fullmatch(_STRUCK_OUT, without_sub_items.strip("*_ .")):
        return True
    if len(text) > 300:
        return False
    if re.fullmatch(r"\[[^\[\]]*\]|<[^<>]*>|\{+[^{},]*\}+", text.strip("*_ .")):
        return True
    return not any(map(str.isalnum, text)) or ("`" not in text and key(re.split(r" [(—–-]", text)[0]) in _NOTHING)
