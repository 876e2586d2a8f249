/* Spares the engine work that has no bearing on whether it starts. */
#pragma once

/* libllama sorts tensors by scanning both names at every comparison, which is a third of the
 * time that a large model takes. */
void scan_layer_numbers_quickly(void);

/* Only for a start-up that then warms up, which schedules and lays out the graph by itself. */
void skip_reserving_buffers(void);
