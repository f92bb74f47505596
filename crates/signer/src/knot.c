/* Hides the layout of Knot's structures, which changes between releases, from knot.rs. */

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <libknot/descriptor.h>
#include <libknot/rrset-dump.h>
#include <libzscanner/scanner.h>

bool pqdns_reads_as(const char *line, size_t length, const uint8_t *data, size_t data_length)
{
	zs_scanner_t *scanner = malloc(sizeof(*scanner));
	if (scanner == NULL || zs_init(scanner, ".", KNOT_CLASS_IN, 0) != 0) {
		free(scanner);
		return false;
	}
	bool same = zs_set_input_string(scanner, line, length) == 0 &&
	            zs_parse_record(scanner) == 0 && scanner->state == ZS_STATE_DATA &&
	            scanner->r_data_length == data_length &&
	            memcmp(scanner->r_data, data, data_length) == 0 &&
	            zs_parse_record(scanner) == 0 && scanner->state == ZS_STATE_EOF;
	zs_deinit(scanner);
	free(scanner);
	return same;
}

/* Returns the length of the text, or a negative number for malformed data. */
int pqdns_rdata_text(uint16_t type, const uint8_t *data, uint16_t length, char *text, size_t room)
{
	/* Knot dates a time within 68 years of `now`, and reads only those from 1970 to 2106. */
	static const knot_dump_style_t style = { .human_timestamp = true, .now = 1u << 31 };
	uint16_t storage[knot_rdata_size(length) / sizeof(uint16_t)];
	knot_rdata_t *rdata = (knot_rdata_t *)storage;
	knot_rdata_init(rdata, length, data);

	knot_rrset_t rrset;
	knot_rrset_init(&rrset, (knot_dname_t *)"", type, KNOT_CLASS_IN, 0);
	rrset.rrs = (knot_rdataset_t){ .count = 1, .size = sizeof(storage), .rdata = rdata };
	return knot_rrset_txt_dump_data(&rrset, 0, text, room, &style);
}

void pqdns_time_text(uint32_t seconds, char *text, size_t room)
{
	time_t time = seconds;
	struct tm parts;
	strftime(text, room, "%Y%m%d%H%M%S", gmtime_r(&time, &parts));
}
