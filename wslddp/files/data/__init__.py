"""The policy of --data: add what another PC lacks, and delete nothing there."""
