"""Where an engine starts from. A start affects time only, as every engine is exact from any."""
