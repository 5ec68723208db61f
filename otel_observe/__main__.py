"""The `otel-observe` command."""

import sys


def main() -> None:
    # A wrapped hook runs on every tool call, so it must not wait for click to load.
    if sys.argv[1:3] == ["hooks", "run"]:
        from otel_observe.cli.hooks_run import run_if_plain

        run_if_plain(sys.argv[3:])

    from otel_observe.cli.main import run

    run()


if __name__ == "__main__":
    main()
