sinkd_module(bus
  SOURCES call.c connection.c details.c flood.c lease-object.c manager-object.c objects.c options.c server.c sink-object.c target.c
  USES lease)
