"""Carried state: what code under a traced test changed, and how two outcomes become one."""
