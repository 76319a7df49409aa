"""The numbers of the system calls that ptc names."""

import os

# name:x86_64:aarch64. The last is empty where only the *at form of a call exists.
_TABLE = """
access:21: alarm:37: arch_prctl:158: brk:12:214 capget:125:90 capset:126:91 chdir:80:49 clock_getres:229:114
clock_gettime:228:113 clock_nanosleep:230:115 clone:56:220 clone3:435:435 close:3:57 close_range:436:436
dup:32:23 dup2:33: dup3:292:24 epoll_create:213: epoll_create1:291:20 epoll_ctl:233:21 epoll_pwait:281:22
epoll_pwait2:441:441 epoll_wait:232: eventfd:284: eventfd2:290:19 execve:59:221 exit:60:93 exit_group:231:94
faccessat:269:48 faccessat2:439:439 fadvise64:221:223 fchdir:81:50 fcntl:72:25 fdatasync:75:83 fork:57:
fstat:5:80 fstatfs:138:44 fsync:74:82 ftruncate:77:46 futex:202:98 get_mempolicy:239:236 getcpu:309:168
getcwd:79:17 getdents64:217:61 getegid:108:177 geteuid:107:175 getgid:104:176 getgroups:115:158
getitimer:36:102 getpeername:52:205 getpgid:121:155 getpgrp:111: getpid:39:172 getppid:110:173
getpriority:140:141 getrandom:318:278 getresgid:120:150 getresuid:118:148 getrlimit:97:163 getrusage:98:165
getsid:124:156 getsockname:51:204 getsockopt:55:209 gettid:186:178 gettimeofday:96:169 getuid:102:174
ioctl:16:29 kill:62:129 landlock_add_rule:445:445 landlock_create_ruleset:444:444
landlock_restrict_self:446:446 listen:50:201 lseek:8:62 lstat:6: madvise:28:233 mbind:237:235
membarrier:324:283 memfd_create:319:279 mincore:27:232 mmap:9:222 mprotect:10:226 mremap:25:216 msync:26:227
munmap:11:215 nanosleep:35:101 newfstatat:262:79 open:2: openat:257:56 openat2:437:437 pause:34:
pidfd_open:434:434 pidfd_send_signal:424:424 pipe:22: pipe2:293:59 pkey_alloc:330:289 pkey_free:331:290
pkey_mprotect:329:288 poll:7: ppoll:271:73 prctl:157:167 pread64:17:67 preadv:295:69 prlimit64:302:261
pselect6:270:72 pwrite64:18:68 pwritev:296:70 read:0:63 readlink:89: readlinkat:267:78 readv:19:65
recvfrom:45:207 recvmsg:47:212 restart_syscall:219:128 rseq:334:293 rt_sigaction:13:134
rt_sigpending:127:136 rt_sigprocmask:14:135 rt_sigreturn:15:139 rt_sigsuspend:130:133
rt_sigtimedwait:128:137 sched_get_priority_max:146:125 sched_get_priority_min:147:126
sched_getaffinity:204:123 sched_getparam:143:121 sched_getscheduler:145:120 sched_setaffinity:203:122
sched_yield:24:124 seccomp:317:277 select:23: sendmsg:46:211 sendto:44:206 set_robust_list:273:99
set_tid_address:218:96 setitimer:38:103 setrlimit:160:164 setsockopt:54:208 shutdown:48:210
sigaltstack:131:132 signalfd4:289:74 socket:41:198 socketpair:53:199 stat:4: statfs:137:43 statx:332:291
sysinfo:99:179 tgkill:234:131 time:201: timer_create:222:107 timer_delete:226:111 timer_gettime:224:108
timer_settime:223:110 timerfd_create:283:85 timerfd_gettime:287:87 timerfd_settime:286:86 times:100:153
tkill:200:130 umask:95:166 uname:63:160 vfork:58: wait4:61:260 waitid:247:95 write:1:64 writev:20:66
"""

_MACHINES = {"x86_64": (1, 0xC000003E), "aarch64": (2, 0xC00000B7)}


def numbers_on(machine: str) -> dict[str, int | None]:
    column = _MACHINES[machine][0]
    rows = (row.split(":") for row in _TABLE.split())
    return {row[0]: int(row[column]) if row[column] else None for row in rows}


_system = os.uname()
SUPPORTED = _system.sysname == "Linux" and _system.machine in _MACHINES
_machine = _system.machine if SUPPORTED else "x86_64"
NUMBERS = numbers_on(_machine)
AUDIT_ARCH = _MACHINES[_machine][1]
