// Runs a range one work-item at a time, each on a stack of its own, and answers what they ask about it.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#define MOST_ITEMS 512

// `host.rs` has the same record.
struct launch {
  size_t dimensions, offset[3], global[3], launched[3], local[3], sub_group_size;
  size_t picture_size[2], canvas_width, channels, channel_bytes, has_border;
};

enum state { AT_BARRIER, OFFERING, FINISHED };

static struct item {
  ucontext_t context;
  enum state state;
  // What it offers now, and what the others see of the last exchange.
  uint64_t offer, shown;
  bool is_here;
  char stack[128 << 10];
} items[MOST_ITEMS];

static struct launch launch;
static size_t group[3], me;
static ucontext_t scheduler;
static void (*kernel)(const uint64_t *);
static const uint64_t *arguments;

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

size_t get_work_dim(void) { return launch.dimensions; }
size_t get_global_offset(unsigned d) { return d < 3 ? launch.offset[d] : 0; }
size_t get_global_size(unsigned d) { return d < 3 ? launch.launched[d] : 1; }
size_t get_enqueued_local_size(unsigned d) { return d < 3 ? launch.local[d] : 1; }
size_t get_group_id(unsigned d) { return d < 3 ? group[d] : 0; }
size_t get_num_groups(unsigned d) { return (get_global_size(d) - 1) / get_enqueued_local_size(d) + 1; }
static size_t group_start(unsigned d) { return get_group_id(d) * get_enqueued_local_size(d); }
size_t get_local_size(unsigned d) { return least(get_enqueued_local_size(d), get_global_size(d) - group_start(d)); }
size_t group_items(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }
size_t get_local_linear_id(void) { return me; }

size_t get_local_id(unsigned d) {
  size_t id = me;
  for (unsigned lower = 0; lower < d; lower++) id /= get_local_size(lower);
  return id % get_local_size(d);
}

size_t get_global_id(unsigned d) { return get_global_offset(d) + group_start(d) + get_local_id(d); }

size_t get_global_linear_id(void) {
  size_t id = 0;
  for (unsigned d = 3; d-- > 0;) id = id * get_global_size(d) + group_start(d) + get_local_id(d);
  return id;
}

size_t get_sub_group_id(void) { return me / launch.sub_group_size; }
size_t get_sub_group_local_id(void) { return me % launch.sub_group_size; }
size_t get_num_sub_groups(void) { return (group_items() - 1) / launch.sub_group_size + 1; }
size_t sub_group_start(void) { return me - get_sub_group_local_id(); }
size_t get_sub_group_size(void) { return least(launch.sub_group_size, group_items() - sub_group_start()); }

static void wait_as(enum state state) {
  items[me].state = state;
  swapcontext(&items[me].context, &scheduler);
}

void barrier(unsigned flags) { wait_as(AT_BARRIER); }

// Returns once each work-item of the group has made an offer too, or waits at a barrier.
void offer(uint64_t value) {
  items[me].offer = value;
  wait_as(OFFERING);
}

bool has_offered(size_t item) { return items[item].is_here; }
uint64_t offer_of(size_t item) { return items[item].shown; }

uint32_t read_channel(const char *texels, int x, int y, size_t channel) {
  if (channel >= launch.channels) return channel == 3;
  size_t width = launch.picture_size[0], height = launch.picture_size[1];
  size_t column = x < 0 ? 0 : least(x, width - 1), row = y < 0 ? 0 : least(y, height - 1);
  uint32_t value = 0;
  if (!launch.has_border || (column == x && row == y))
    memcpy(&value, texels + ((row * width + column) * launch.channels + channel) * launch.channel_bytes,
           launch.channel_bytes);
  return value;
}

void write_channel(char *texels, int x, int y, size_t channel, uint32_t value) {
  value = least(value, (1ul << 8 * launch.channel_bytes) - 1);
  if (channel < launch.channels)
    memcpy(texels + ((y * launch.canvas_width + x) * launch.channels + channel) * launch.channel_bytes, &value,
           launch.channel_bytes);
}

static void run_item(void) {
  kernel(arguments);
  items[me].state = FINISHED;
}

static size_t count_in(enum state state, size_t size) {
  size_t count = 0;
  for (size_t i = 0; i < size; i++) count += items[i].state == state;
  return count;
}

static void run_group(void) {
  size_t size = group_items();
  for (struct item *item = items; item < items + size; item++) {
    getcontext(&item->context);
    item->context.uc_stack = (stack_t){.ss_sp = item->stack, .ss_size = sizeof item->stack};
    item->context.uc_link = &scheduler;
    makecontext(&item->context, run_item, 0);
    item->state = AT_BARRIER;
  }
  while (count_in(FINISHED, size) < size) {
    enum state next = count_in(OFFERING, size) > 0 ? OFFERING : AT_BARRIER;
    for (struct item *item = items; item < items + size; item++) {
      item->shown = item->offer;
      item->is_here = item->state == next;
    }
    for (me = 0; me < size; me++)
      if (items[me].is_here) swapcontext(&scheduler, &items[me].context);
  }
}

// Leaves out the idle work-items.
void run_range(void (*entry)(const uint64_t *), const uint64_t *values, const struct launch *given) {
  kernel = entry;
  arguments = values;
  launch = *given;
  for (group[2] = 0; group_start(2) < launch.global[2]; group[2]++)
    for (group[1] = 0; group_start(1) < launch.global[1]; group[1]++)
      for (group[0] = 0; group_start(0) < launch.global[0]; group[0]++) run_group();
}
