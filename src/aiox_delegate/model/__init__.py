"""Frozen records and pure rules. Nothing here touches a file or a process."""
