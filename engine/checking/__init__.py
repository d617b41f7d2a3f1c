"""From a process to a plan: every schema and every problem, without running anything."""
