sinkd_module(task SOURCES credentials.c procdir.c task.c USES common)
