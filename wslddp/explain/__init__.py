"""From a failed job's log to its cause: scan for signatures, then reason from what they hold."""
