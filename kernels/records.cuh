// The structs of gputrack/backends/records.py, which explains their fields.
#ifndef GPUTRACK_RECORDS
#define GPUTRACK_RECORDS
RECORD_STRUCTS
#endif
