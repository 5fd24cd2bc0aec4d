sinkd_module(task SOURCES credentials.c task.c USES common)
