"""The entry point."""


def main() -> None:
    from joinctl.cli.app import main

    main()


if __name__ == "__main__":
    main()
