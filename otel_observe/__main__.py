"""The `otel-observe` command."""


def main() -> None:
    from otel_observe.cli.main import run

    run()


if __name__ == "__main__":
    main()
