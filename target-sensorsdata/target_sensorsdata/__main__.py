"""The `target-sensorsdata` command."""

from .kit.start import start


def main() -> None:
    """Run the command."""
    start("target_sensorsdata.target:TargetSensorsData")


if __name__ == "__main__":
    main()
