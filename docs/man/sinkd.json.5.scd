sinkd.json(5)

# NAME

sinkd.json - the limits of the CoreSight trace broker

# SYNOPSIS

_/etc/sinkd/sinkd.json_

# DESCRIPTION

This optional file sets what each user of *sinkd*(8) may hold. It is a JSON
object of at most 1 MiB, and may have a byte order mark and CRLF line ends. Every
key is optional. Keys may be in any letter case. An unknown or repeated key is an
error.

	sinkd --check-config /etc/sinkd/sinkd.json++
systemctl reload sinkd

A reload keeps running leases. A bad file is refused with the key at fault, or
with the line and column where it stops being JSON. On a reload the old settings stay, and at a start sinkd exits.

A size is a number of bytes, or a string such as _"16M"_ in powers of 1024. A time
is a number of seconds, or a string such as _"30s"_ or _"1h 30min"_. Every limit
but *log-size* may be _"unlimited"_ or _"infinity"_.

# KEYS

*group*
	The name or gid of the group that may trace its own processes when polkitd is
	not running. The default is _sinkd_. With polkitd, its rules decide.

*limits*
	An object of the limits below. They apply to each user separately.

*users*
	An object from user names or uids, at most 4096, to objects of limits. A user
	has the general value of any limit that is not given.

# LIMITS

*leases* (default 4)
	Leases that are queued or granted at once.

*readers* (default 8)
	Streams that are open at once.

*memory* (at least 1M)
	Trace buffers and logs together. An ended lease's log counts until it is
	discarded. The default is 256M on up to four CPUs. On more, it is 128M for
	each CPU, and at most 8G.

*log-size* (from 64K to 64G)
	The trace that a lease keeps for slow and late readers, unless it asks for
	another size. The default is half of a lease's share of *memory*, which
	is a quarter at most, and lies from 32M to 256M. It must be less than *memory*; if only *memory* is lowered that
	far, this becomes half of it.

*contested-time* (default 5min)
	How long a holder may keep a sink once another user is waiting for it.

*slice-time* (default 10s, at least 100ms)
	How long a background lease traces before it yields to another background
	lease that waits. One with a duration of up to a minute may finish. With
	_"infinity"_, it yields only to higher priorities.

*detached-time* (default 1h)
	How long a lease from *sinkctl acquire* lasts between renewals.

*retention-time* (default 10min)
	How long such a lease keeps its trace after it has ended.

Those who have the polkit action _io.sinkd1.manage_, such as root, are exempt from
*leases*, *readers* and *memory*, and may ask for more than *detached-time*. The
other times apply to them too.

# EXAMPLE

```
{
  "limits": { "leases": 2, "contested-time": "1min" },
  "users": {
    "alice": { "memory": "2G", "detached-time": "infinity" }
  }
}
```

# SEE ALSO

*sinkd*(8), *sinkctl*(1)
