"""Lightning modules, BPTT and schedules."""
