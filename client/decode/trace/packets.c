/* SPDX-License-Identifier: MIT */
#include "packets.h"

#include <opencsd/c_api/opencsd_c_api.h>
#include <pthread.h>

#include "speculation.h"

#define TRCCONFIGR_VMID_IS_CONTEXT_ID (1U << 15)
#define TRCIDR0_COUNTS_DO_NOT_COMMIT (1U << 29)
#define ADDRESS_IS_ALSO_TARGET 2U
#define ANY_TRACE_ID 0x10U

/* One for each kind of CPU in the machine. */
#define TREES_MAX 4U

enum sync_state {
	AWAITING_ASYNC,
	AWAITING_TRACE_INFO,
	IN_SYNC,
};

struct packet_tree {
	struct sinkd_tracer tracer;
	dcd_tree_handle_t handle;
};

struct packet_parser {
	struct packet_tree trees[TREES_MAX];
	size_t n_made;

	const struct sinkd_tracer *tracer;
	struct speculation out;
	enum sync_state sync;
	uint32_t tid;
	bool exception_open; /* the next address belongs to the exception */
	bool exception_at_target;
	uint16_t exception_number;
};

/* OpenCSD lists all of its trees in globals that have no lock. */
static pthread_mutex_t trees_lock = PTHREAD_MUTEX_INITIALIZER;

static void lose_sync(struct packet_parser *parser, enum sinkd_problem_kind problem)
{
	speculation_discard(&parser->out);
	if (parser->sync == IN_SYNC)
		elements_put(&parser->out.writer, ELEMENT_DAMAGE, 0, (uint16_t)problem);
	parser->sync = AWAITING_ASYNC;
	parser->exception_open = false;
}

static void take_address(struct packet_parser *parser, uint64_t address)
{
	if (!parser->exception_open || parser->exception_at_target)
		speculation_put(&parser->out, ELEMENT_ADDRESS, address, 0);
	if (parser->exception_open)
		speculation_put(&parser->out, ELEMENT_EXCEPTION, address, parser->exception_number);
	parser->exception_open = false;
}

/* A kernel that runs at EL2 has the thread's id traced in the place of the VMID. */
static void take_context(struct packet_parser *parser, const etmv4_context_t *context)
{
	bool in_vmid = parser->tracer->trcconfigr & TRCCONFIGR_VMID_IS_CONTEXT_ID;
	uint32_t before = parser->tid;

	if (!context->updated)
		return;
	if (in_vmid ? context->updated_v : context->updated_c)
		parser->tid = in_vmid ? context->VMID : context->ctxtID;
	if (parser->tid != before && before != 0)
		speculation_put(&parser->out, ELEMENT_HANDOVER, 0, 0);
	speculation_put(&parser->out, ELEMENT_CONTEXT, parser->tid,
			context->EL > 0 ? CONTEXT_KERNEL
			: context->SF   ? CONTEXT_USER
					: CONTEXT_32_BIT);
}

/* False if the packet contradicts those before it. */
static bool take_resolution(struct packet_parser *parser, const ocsd_etmv4_i_pkt *packet)
{
	struct speculation *out = &parser->out;

	switch (packet->type) {
	case ETM4_PKT_I_COMMIT:
		return speculation_commit(out, packet->commit_elements);
	case ETM4_PKT_I_CCNT_F1:
	case ETM4_PKT_I_CCNT_F2:
	case ETM4_PKT_I_CCNT_F3:
		return out->max_depth == 0 || parser->tracer->trcidr0 & TRCIDR0_COUNTS_DO_NOT_COMMIT ||
		       speculation_commit(out, packet->commit_elements);
	case ETM4_PKT_I_CANCEL_F1:
		return speculation_cancel(out, packet->cancel_elements);
	case ETM4_PKT_I_CANCEL_F1_MISPRED:
	case ETM4_PKT_I_CANCEL_F2:
	case ETM4_PKT_I_CANCEL_F3:
	case ETM4_PKT_I_MISPREDICT:
		speculation_put_atoms(out, packet->atom.En_bits, packet->atom.num);
		return speculation_cancel(out, packet->cancel_elements) && speculation_flip_last_atom(out);
	case ETM4_PKT_I_DISCARD:
		speculation_discard(out);
		speculation_put(out, ELEMENT_TRACE_ON, 0, 0);
		return true;
	default:
		return true;
	}
}

static void take_packet(struct packet_parser *parser, const ocsd_etmv4_i_pkt *packet)
{
	struct speculation *out = &parser->out;

	switch (packet->type) {
	case ETM4_PKT_I_ATOM_F1:
	case ETM4_PKT_I_ATOM_F2:
	case ETM4_PKT_I_ATOM_F3:
	case ETM4_PKT_I_ATOM_F4:
	case ETM4_PKT_I_ATOM_F5:
	case ETM4_PKT_I_ATOM_F6:
		speculation_put_atoms(out, packet->atom.En_bits, packet->atom.num);
		break;
	case ETM4_PKT_I_ADDR_CTXT_L_32IS0:
	case ETM4_PKT_I_ADDR_CTXT_L_32IS1:
	case ETM4_PKT_I_ADDR_CTXT_L_64IS0:
	case ETM4_PKT_I_ADDR_CTXT_L_64IS1:
		take_context(parser, &packet->context);
		/* fall through */
	case ETM4_PKT_I_ADDR_MATCH:
	case ETM4_PKT_I_ADDR_S_IS0:
	case ETM4_PKT_I_ADDR_S_IS1:
	case ETM4_PKT_I_ADDR_L_32IS0:
	case ETM4_PKT_I_ADDR_L_32IS1:
	case ETM4_PKT_I_ADDR_L_64IS0:
	case ETM4_PKT_I_ADDR_L_64IS1:
		take_address(parser, packet->v_addr.val);
		break;
	case ETE_PKT_I_SRC_ADDR_MATCH:
	case ETE_PKT_I_SRC_ADDR_S_IS0:
	case ETE_PKT_I_SRC_ADDR_L_32IS0:
	case ETE_PKT_I_SRC_ADDR_L_64IS0:
		speculation_put(out, ELEMENT_SOURCE_ADDRESS, packet->v_addr.val, 0);
		break;
	case ETM4_PKT_I_CTXT:
		take_context(parser, &packet->context);
		break;
	case ETM4_PKT_I_EXCEPT:
		parser->exception_open = true;
		parser->exception_at_target = packet->exception_info.addr_interp == ADDRESS_IS_ALSO_TARGET;
		parser->exception_number = packet->exception_info.exceptionType;
		break;
	case ETM4_PKT_I_TIMESTAMP:
		if (packet->ts.timestamp != 0) /* as it is when the counter is off */
			speculation_put(out, ELEMENT_TIMESTAMP, packet->ts.timestamp, 0);
		break;
	case ETM4_PKT_I_TRACE_ON:
		speculation_put(out, ELEMENT_TRACE_ON, 0, 0);
		speculation_put(out, ELEMENT_HANDOVER, 0, 0);
		break;
	case ETM4_PKT_I_TRACE_INFO: /* if the tracer still has context IDs, it now repeats the current one */
		parser->tid = 0;
		speculation_put(out, ELEMENT_SYNC, 0, 0);
		break;
	case ETM4_PKT_I_OVERFLOW:
		lose_sync(parser, SINKD_PROBLEM_OVERFLOW);
		break;
	case ETM4_PKT_I_Q:
	case ETE_PKT_I_TRANS_FAIL:
	case ETE_PKT_I_PE_RESET:
		lose_sync(parser, SINKD_PROBLEM_UNSUPPORTED);
		break;
	case ETM4_PKT_I_NOTSYNC:
	case ETM4_PKT_I_BAD_SEQUENCE:
	case ETM4_PKT_I_BAD_TRACEMODE:
	case ETM4_PKT_I_RESERVED:
	case ETM4_PKT_I_RESERVED_CFG:
		lose_sync(parser, SINKD_PROBLEM_BAD_TRACE);
		break;
	default:
		if (!take_resolution(parser, packet))
			lose_sync(parser, SINKD_PROBLEM_BAD_TRACE);
	}
}

/*
 * Newer releases of OpenCSD have moved the packet's last members, from pkt_valid on, so those are not used.
 */
static ocsd_datapath_resp_t on_packet(const void *context, const ocsd_datapath_op_t operation,
				      const ocsd_trc_index_t index _unused_, const void *data)
{
	struct packet_parser *parser = (struct packet_parser *)context;
	const ocsd_etmv4_i_pkt *packet = data;

	if (operation != OCSD_OP_DATA)
		return OCSD_RESP_CONT;

	if (parser->sync == AWAITING_TRACE_INFO && packet->type == ETM4_PKT_I_TRACE_INFO) {
		parser->sync = IN_SYNC;
		parser->out.unseen = MIN(packet->curr_spec_depth, parser->out.max_depth);
	}
	if (parser->sync == IN_SYNC)
		take_packet(parser, packet);
	else if (packet->type == ETM4_PKT_I_ASYNC)
		parser->sync = AWAITING_TRACE_INFO;
	return OCSD_RESP_CONT;
}

/*
 * OpenCSD has one parser for ETMv4 and ETE, but its C interface hands out packets only under the former's
 * name. So an ETE's version, which is in TRCDEVARCH, is put where an ETMv4 has its own.
 */
static bool add_packet_processor(struct packet_parser *parser, dcd_tree_handle_t tree)
{
	const struct sinkd_tracer *tracer = parser->tracer;
	uint32_t major = tracer->trcdevarch >> 12 & 0xf, minor = tracer->trcdevarch >> 16 & 0xf;
	const ocsd_etmv4_cfg config = {
		.reg_idr0 = tracer->trcidr0,
		.reg_idr1 = tracer->kind == SINKD_TRACER_ETE ? major << 8 | minor << 4 : tracer->trcidr1,
		.reg_idr2 = tracer->trcidr2,
		.reg_idr8 = tracer->trcidr8,
		.reg_configr = tracer->trcconfigr,
		.reg_traceidr = ANY_TRACE_ID,
		.arch_ver = ARCH_AA64,
		.core_prof = profile_CortexA,
	};
	unsigned char id;

	return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, OCSD_CREATE_FLG_PACKET_PROC, &config,
				      &id) == OCSD_OK &&
	       ocsd_dt_attach_packet_callback(tree, id, OCSD_C_API_CB_PKT_SINK, (void *)on_packet, parser) ==
		       OCSD_OK;
}

static void destroy_tree(struct packet_tree *tree)
{
	if (tree->handle)
		ocsd_destroy_dcd_tree(TAKE_PTR(tree->handle));
}

static bool parses_alike(const struct sinkd_tracer *a, const struct sinkd_tracer *b)
{
	return a->kind == b->kind && a->trcconfigr == b->trcconfigr && a->trcidr0 == b->trcidr0 &&
	       a->trcidr1 == b->trcidr1 && a->trcidr2 == b->trcidr2 && a->trcidr8 == b->trcidr8 &&
	       a->trcdevarch == b->trcdevarch;
}

/* Trees are kept from chunk to chunk, since OpenCSD never frees all that a new one takes. */
static dcd_tree_handle_t find_tree(struct packet_parser *parser)
{
	FOREACH_ELEMENT(tree, parser->trees)
		if (tree->handle && parses_alike(&tree->tracer, parser->tracer))
			return tree->handle;

	struct packet_tree *tree = &parser->trees[parser->n_made++ % TREES_MAX];

	(void)pthread_mutex_lock(&trees_lock);
	/* Otherwise every thread writes its bad packets into one global "last error". */
	(void)ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, false);
	destroy_tree(tree);
	tree->tracer = *parser->tracer;
	tree->handle = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
	if (tree->handle && !add_packet_processor(parser, tree->handle))
		destroy_tree(tree);
	(void)pthread_mutex_unlock(&trees_lock);
	return tree->handle;
}

void packet_parser_run(struct packet_parser *parser, const struct sinkd_tracer *tracer, const uint8_t *trace,
		       size_t size, struct buffer *elements)
{
	struct element_writer *writer = &parser->out.writer;

	parser->tracer = tracer;
	parser->sync = AWAITING_ASYNC;
	parser->exception_open = false;
	parser->out.max_depth = tracer->trcidr8;
	speculation_discard(&parser->out);
	*writer = (struct element_writer){.elements = elements};
	elements_put(writer, ELEMENT_HANDOVER, 0, 0);

	bool known = tracer->kind == SINKD_TRACER_ETM4 || tracer->kind == SINKD_TRACER_ETE;
	dcd_tree_handle_t tree = known ? find_tree(parser) : NULL;
	if (!tree)
		elements_put(writer, ELEMENT_DAMAGE, 0, SINKD_PROBLEM_UNSUPPORTED);

	for (size_t at = 0; tree && at < size;) {
		uint32_t used = 0;

		(void)ocsd_dt_process_data(tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
		(void)ocsd_dt_process_data(tree, OCSD_OP_DATA, 0, (uint32_t)(size - at), trace + at, &used);
		at += MAX(used, 1);
		if (at < size)
			lose_sync(parser, SINKD_PROBLEM_BAD_TRACE);
	}
	elements_put(writer, ELEMENT_TRACE_ON, 0, 0);
	elements_put(writer, ELEMENT_HANDOVER, 0, 0);
}

struct packet_parser *packet_parser_new(void)
{
	return calloc(1, sizeof(struct packet_parser));
}

void packet_parser_free(struct packet_parser *parser)
{
	if (!parser)
		return;
	(void)pthread_mutex_lock(&trees_lock);
	FOREACH_ELEMENT(tree, parser->trees)
		destroy_tree(tree);
	(void)pthread_mutex_unlock(&trees_lock);
	buffer_done(&parser->out.held.items);
	free(parser);
}
