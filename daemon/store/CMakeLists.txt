sinkd_module(store SOURCES cell.c fd-store.c fields.c parcel.c USES common PkgConfig::jansson PkgConfig::systemd)
