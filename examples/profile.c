/* SPDX-License-Identifier: MIT */
/* Runs a program, decodes its trace with OpenCSD as it comes, and prints the hottest functions each second.
 */
#include <err.h>
#include <opencsd/c_api/opencsd_c_api.h>
#include <sinkd/sinkd.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

#include "symbols.h"

#define HOTTEST 10

static struct sinkd_error error;
static struct sinkd_maps *maps;
static uint32_t running[128]; /* the thread behind each trace ID; raw trace has ID 0 */

static int check(int result)
{
	if (result < 0)
		errx(1, "%s", error.message);
	return result;
}

static uint32_t read_code(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space, uint8_t id,
			  uint32_t size, uint8_t *bytes)
{
	const struct sinkd_mapping *map = sinkd_maps_find(maps, running[id], address);

	(void)context, (void)space;
	if (!map)
		return 0;
	return (uint32_t)binary_read(binary_get(map->path), address - map->address + map->offset, bytes,
				     size);
}

static ocsd_datapath_resp_t on_element(const void *context, ocsd_trc_index_t index, uint8_t id,
				       const ocsd_generic_trace_elem *element)
{
	(void)context, (void)index;
	if (element->elem_type == OCSD_GEN_TRC_ELEM_PE_CONTEXT) {
		if (element->context.vmid_valid) /* a kernel at EL2 puts the thread there */
			running[id] = element->context.vmid;
		else if (element->context.ctxt_id_valid)
			running[id] = element->context.context_id;
	} else if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE) {
		const struct sinkd_mapping *map = sinkd_maps_find(maps, running[id], element->st_addr);

		if (map)
			binary_count(binary_get(map->path), element->st_addr - map->address + map->offset,
				     element->num_instr_range);
	}
	return OCSD_RESP_CONT;
}

static void add_decoder(dcd_tree_handle_t tree, const struct sinkd_tracer *tracer, uint32_t id)
{
#define REGISTERS                                                                              \
	.reg_idr0 = tracer->trcidr0, .reg_idr1 = tracer->trcidr1, .reg_idr2 = tracer->trcidr2, \
	.reg_idr8 = tracer->trcidr8, .reg_configr = tracer->trcconfigr, .reg_traceidr = id,    \
	.core_prof = profile_CortexA
	const ocsd_etmv4_cfg etm4 = {REGISTERS, .arch_ver = ARCH_AA64};
	const ocsd_ete_cfg ete = {REGISTERS, .arch_ver = ARCH_AA64, .reg_devarch = tracer->trcdevarch};
	bool is_ete = tracer->kind == SINKD_TRACER_ETE;
	unsigned char assigned;

	if (ocsd_dt_create_decoder(tree, is_ete ? OCSD_BUILTIN_DCD_ETE : OCSD_BUILTIN_DCD_ETMV4I,
				   OCSD_CREATE_FLG_FULL_DECODER, is_ete ? (const void *)&ete : &etm4,
				   &assigned) != OCSD_OK)
		errx(1, "OpenCSD cannot decode the tracer of CPU %u", tracer->cpu);
}

/* Each chunk stands alone, so it gets fresh decoders. */
static void decode(const struct sinkd_chunk *chunk)
{
	dcd_tree_handle_t tree =
		ocsd_create_dcd_tree(chunk->raw ? OCSD_TRC_SRC_SINGLE : OCSD_TRC_SRC_FRAME_FORMATTED,
				     OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC);
	ocsd_datapath_resp_t response = OCSD_RESP_CONT;
	uint32_t used = 0;

	for (size_t i = 0; i < chunk->n_sources; i++) {
		uint32_t id = chunk->sources[i].trace_id;

		add_decoder(tree, chunk->tracers[i], id);
		running[0] = running[id] = chunk->tid;
	}
	ocsd_dt_add_callback_trcid_mem_acc(tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY, read_code, NULL);
	ocsd_dt_set_gen_elem_outfn(tree, on_element, NULL);

	for (uint32_t at = 0; at < chunk->size && OCSD_DATA_RESP_IS_CONT(response); at += used)
		response = ocsd_dt_process_data(tree, OCSD_OP_DATA, at, (uint32_t)chunk->size - at,
						chunk->data + at, &used);
	if (OCSD_DATA_RESP_IS_CONT(response))
		ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
	else
		warnx("part of a chunk could not be decoded");
	ocsd_destroy_dcd_tree(tree);
}

static void follow(struct sinkd_reader *reader)
{
	const struct sinkd_frame *frame;
	time_t shown = time(NULL);

	while (check(sinkd_reader_next(reader, &frame, &error)) > 0) {
		check(sinkd_maps_update(maps, frame, &error));
		if (frame->gap)
			warnx("gap (%s): %s", sinkd_gap_cause_name(frame->gap->cause), frame->gap->message);
		if (!frame->chunk)
			continue;

		decode(frame->chunk);
		if (time(NULL) != shown) {
			print_hottest(HOTTEST);
			shown = time(NULL);
		}
	}
	print_hottest(HOTTEST);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "give a program to run, with its arguments");

	struct sinkd_launch *launch = sinkd_launch_new(argv + 1);
	struct sinkd_request *request = sinkd_request_new();
	struct sinkd_client *client;
	struct sinkd_lease *lease;
	struct sinkd_reader *reader;
	int status;

	maps = sinkd_maps_new();
	check(sinkd_client_new(&client, &error));
	check(sinkd_launch_trace(launch, client, request, &lease, &reader, &error));
	follow(reader);
	check(sinkd_launch_wait(launch, &status, &error));

	sinkd_reader_free(reader);
	sinkd_lease_free(lease);
	sinkd_client_free(client);
	sinkd_request_free(request);
	sinkd_launch_free(launch);
	sinkd_maps_free(maps);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
