sinkd_module(task SOURCES cgroup.c credentials.c procdir.c task.c USES common)
