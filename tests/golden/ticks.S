/* SPDX-License-Identifier: MIT */
/* For each byte that it reads, calls tick() 100 times and echoes the byte. It is small enough to keep. */
	.text
	.global	_start
	.type	_start, %function
_start:
	sub	sp, sp, #16
1:	mov	x0, #0
	mov	x1, sp
	mov	x2, #1
	mov	x8, #63 /* read */
	svc	#0
	cbz	x0, 3f
	mov	x19, #100
2:	bl	tick
	subs	x19, x19, #1
	b.ne	2b
	mov	x0, #1
	mov	x8, #64 /* write */
	svc	#0
	b	1b
3:	mov	x8, #93 /* exit */
	svc	#0
	.size	_start, . - _start

	.type	tick, %function
tick:
	nop
	ret
	.size	tick, . - tick
