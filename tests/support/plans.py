"""One small plan in each format. The first file of each holds its tasks."""

import json

SPEC_KIT = {
    "specs/004-labels/tasks.md": """\
# Tasks: Labels

## Phase 1: Setup

- [X] T001 Add the package

## Phase 2: User Story 1 - Print a label (Priority: P1)

### Implementation

- [ ] T002 [US1] Print in `src/price.py`
- [ ] T003 [US1] Try it on a printer manually

## Phase 3: Polish

- [ ] T004 Describe the labels

## Checklist for this plan

- [ ] Every story has a phase
""",
    "specs/004-labels/spec.md": """\
# Feature Specification: Labels

**Status**: Draft

### User Story 1 - Print a label (Priority: P1)

**Acceptance Scenarios**:

1. **Given** a paid order, **Then** it prints.

2. **Given** no order, **Then** it stops.

## Success Criteria

- **SC-001**: Clerks like it.
""",
    "specs/004-labels/plan.md": "# Plan\n\nUse thermal paper. Do not modify `src/core/`.\n",
}
KIRO = {
    ".kiro/specs/labels/tasks.md": """\
# Implementation Plan

- [-] 1. Labels
- [ ] 1.1 Draw it
  - _Requirements: 1.1, 2_
- [ ]* 1.2 Test it
  - **Validates: Requirements 1.1**

- [x] 2. Barcodes
  - Meet the contrast requirements 2 times
  - _Requirements: 1.1-1.2, 9.9_

- [ ] 3. Checkpoint
""",
    ".kiro/specs/labels/requirements.md": """\
# Requirements Document

### Requirement 1

#### Acceptance Criteria

1. WHEN an order is paid THEN the system SHALL print
2. WHEN it prints THEN the system SHALL add a barcode

### Requisito 2: Papel

1. THE label SHALL fit A6
2. THE label SHALL be black
""",
}
OPENSPEC = {
    "openspec/changes/add-labels/tasks.md": "## 1. Labels\n\n- [x] 1.1 Draw it\n- [ ] 1.2 Print it\n",
    "openspec/changes/add-labels/proposal.md": "## Why\n\nParcels get lost.\n",
    "openspec/changes/add-labels/specs/labels/spec.md": """\
## ADDED Requirements

### Requirement: Labels

#### Scenario: Paid
- **WHEN** it is paid
- **THEN** it prints

## REMOVED Requirements

### Requirement: Stamps

#### Scenario: Stamped
- **THEN** it is stamped
""",
}
_TAGS = {
    "master": {
        "tasks": [
            {
                "id": 1,
                "title": "Labels",
                "testStrategy": "1. Print one\n2. Print two",
                "status": "pending",
                "subtasks": [{"title": "Draw", "status": "pending"}, {"title": "Gild", "status": "cancelled"}],
            },
            {"id": 2, "title": "Scans", "description": "Scan them", "dependencies": ["1.1"], "status": "deferred"},
        ]
    },
    "later": {"tasks": [{"id": 1, "title": "Returns", "details": "Take them back"}]},
}
TASK_MASTER = {".taskmaster/tasks/tasks.json": json.dumps(_TAGS, indent=2)}
TASK_MASTER_TEXT = """\
# Task ID: 2
# Title: Labels
# Status: pending
# Dependencies: 1
# Details:
Use thermal paper.

# Test Strategy:
Print one.

# Subtasks:
## 1. Draw [pending]
### Dependencies: 3.1
### Details:
In black.
"""
TASK_MASTER_MARKDOWN = """\
# Task ID: 2

**Title:** Labels

**Status:** pending

**Dependencies:** 1 ✓

**Test Strategy:**

Print one.

## Subtasks

### 2.1. Draw

**Status:** pending
**Dependencies:** None
"""
_STORIES = [
    {"id": "US-1", "title": "Labels", "acceptanceCriteria": ["It prints"], "priority": 2, "passes": False},
    {"id": "US-2", "title": "Scans", "acceptanceCriteria": ["It scans"], "priority": 1, "passes": True},
]
RALPH = {"scripts/ralph/prd.json": json.dumps({"userStories": _STORIES}, indent=2)}


def gsd_plan(number, depends_on="", verify="<automated>true</automated>", more=""):
    return f"""\
---
phase: 02-labels
plan: {number}
wave: 1
depends_on: [{depends_on}]
files_modified:
  - shop/price.py (the label)
must_haves:
  truths:
    - "A clerk sees the label"
---

<objective>
Print label {number}. Clerks want it.
</objective>

<execution_context>
@~/.claude/workflows/execute-plan.md
</execution_context>

<tasks>
<task type="auto">
  <name>Task 1: Print</name>
  <files>shop/price.py, tests/test_label.py</files>
  <action>Print if 0 < count. Do not modify `billing/ledger.py`.</action>
  <verify>
    {verify}
  </verify>
</task>
{more}
</tasks>

<success_criteria>
- A paid order prints
- No order stops it
</success_criteria>

<output>
Create the summary.
</output>
"""


def bead(name, status="open", links=(), **more):
    dependencies = [{"issue_id": name, "depends_on_id": other, "type": kind} for kind, other in links]
    fields = {"title": f"Do {name}", "description": "Clerks want it.", "acceptance_criteria": "- It prints\n- It stops"}
    return json.dumps(
        {"id": name, "status": status, "issue_type": "task", "dependencies": dependencies, **fields, **more}
    )


GSD = ".planning/phases/02-labels"
ISSUE = {
    "number": 41,
    "title": "Labels",
    "state": "OPEN",
    "body": "Why.\r\n\r\n### Acceptance criteria\r\n- [ ] It prints",
}
