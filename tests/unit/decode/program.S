/* SPDX-License-Identifier: MIT */
/* The code behind the traces that the decoder's tests make up. It never runs. */
#define FUNCTION(name) .global name; .type name, %function; name:
#define END(name) .size name, . - name
	.text

FUNCTION(_start)
	bl	outer
in_start:
	b	_start
END(_start)

FUNCTION(outer)
	nop
outer_loop:
	bl	leaf
after_leaf:
	blr	x1
after_pointer:
	cbz	x0, outer_end
	cbz	x1, outer_end
outer_again:
	cbnz	x2, outer_loop
outer_end:
	ret
END(outer)

FUNCTION(leaf)
	nop
in_leaf:
	nop
	ret
END(leaf)

FUNCTION(recurse)
	cbz	x0, recurse_end
	bl	recurse
recurse_end:
	ret
END(recurse)

FUNCTION(ping)
	b	pong
END(ping)

FUNCTION(pong)
	cbnz	x0, ping
	ret
END(pong)

FUNCTION(spin)
	cbnz	x0, spin
	ret
END(spin)

FUNCTION(sleeper)
	mov	x8, #101
	svc	#0
after_sleep:
	ret
END(sleeper)

/* A test renames this one, to something that has a meaning for terminals, HTML and every format. */
FUNCTION(awkward)
	ret
END(awkward)

FUNCTION(never)
	ret
END(never)

FUNCTION(forker)
	mov	x8, #220
	svc	#0
after_clone:
	ret
END(forker)
