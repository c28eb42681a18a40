"""The entry point."""

import gc


def main() -> None:
    # Start-up makes many objects and little garbage, and at exit there is no point in looking for any.
    gc.set_threshold(50_000)
    from joinctl.cli.app import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
