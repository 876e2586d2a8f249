#pragma once

/* Sends a record of this kind for each object that is loaded now. */
void report_objects(const char* record);
