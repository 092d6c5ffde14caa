"""From healthy logs to alarms: residuals, a statistic, a threshold, and isolation."""
