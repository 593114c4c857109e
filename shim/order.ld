/* Where code and data lie in the library. It changes only how fast a process starts.

   Most of what the library costs a short process is page faults: one for each 64 KiB of code that it runs,
   again in a forked child, and one for each page of data that it writes. So what runs at every start, fork,
   exec and exit lies together, next to the tables that the loader reads anyway, and large arrays lie apart
   from the small variables. `perf record -e page-faults -c 1 -d` shows what has strayed. */
SECTIONS {
  .rodata.early : { *(.rodata .rodata.*) }
  .text.early : {
    KEEP(*(SORT_NONE(.fini)))
    *crtbegin*.o(.text)
    *(.text.startup .text.startup.*)
    */abi/file_systems.o(.text .text.*) */abi/glob.o(.text .text.*) */abi/policy.o(.text .text.*)
    */abi/words.o(.text .text.*) */base/fork.o(.text .text.*) */base/lock.o(.text .text.*)
    */base/exports.o(.text .text.*) */base/libc.o(.text .text.*)
    */base/pointers.o(.text .text.*) */base/real.o(.text .text.*) */base/settings.o(.text .text.*)
    */base/sys.o(.text .text.*) */core/programs.o(.text .text.*) */core/session.o(.text .text.*)
    */trace/facts.o(.text .text.*) */trace/trace_file.o(.text .text.*) */trace/trace_guard.o(.text .text.*)
    *(.text.*hook_stdio* .text.*hook_glibc* .text.*withdraw_wrappers* .text.*trust_thread_library* .text.exit .text.exit.*
      .text.*is_protected* .text.*start_lanes* .text.*calls_under_way*)
    *(.text.*prepare_for_threads* .text.*find_policy_needs* .text.*needs_of* .text.*BusUnblocked* .text.*exec_path* .text.execv* .text.fork)
    *(.text.*5OwnFd* .text.*OwnFds*relink* .text.*OwnFds*copy_high* .text.*OwnFds*close_all*)
    *(.text.*Sharing*begin* .text.*Sharing*end* .text.*Descriptors*for_each* .text.*Descriptors*forget_all*)
    *(.text.*inherit_mappings* .text.*may_overlap_mapping* .text.*count_all_pages*)
    *(.text.*can_start_under_filter* .text.*check_copied_files* .text.*all_slots*)
  }
} INSERT AFTER .init;

SECTIONS {
  .bss.early : { *(.bss.*symbol_execv* .bss.*symbol_fork* .bss.*clock_symbol*) }
} INSERT BEFORE .bss;

SECTIONS {
  .bss.large : {
    *(.bss.*symbol_* .bss.*10of_programE .bss.*7watchedE .bss.*6folderE)
    *(.bss.*4pathE* .bss.*E4path .bss.*E6buffer .bss.*6walkedE .bss.*all_inode_notes* .bss.*4low_E)
  }
} INSERT AFTER .bss;
