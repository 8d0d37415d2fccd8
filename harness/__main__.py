from harness.cli import program

raise SystemExit(program())
