"""The numbers of the system calls that ptc names."""

import os

# name:x86_64:aarch64. The last is empty where only the *at form of a call exists.
_TABLE = """
access:21: acct:163:89 add_key:248:217 alarm:37: arch_prctl:158: bind:49:200 bpf:321:280 brk:12:214
capget:125:90 capset:126:91 chdir:80:49 chmod:90: chown:92: chroot:161:51 clock_getres:229:114
clock_gettime:228:113 clock_nanosleep:230:115 clone:56:220 clone3:435:435 close:3:57 close_range:436:436
connect:42:203 creat:85: delete_module:176:106 dup:32:23 dup2:33: dup3:292:24 epoll_create:213:
epoll_create1:291:20 epoll_ctl:233:21 epoll_pwait:281:22 epoll_pwait2:441:441 epoll_wait:232: eventfd:284:
eventfd2:290:19 execve:59:221 exit:60:93 exit_group:231:94 faccessat:269:48 faccessat2:439:439
fadvise64:221:223 fchdir:81:50 fchmod:91:52 fchmodat:268:53 fchmodat2:452:452 fchown:93:55 fchownat:260:54
fcntl:72:25 fdatasync:75:83 finit_module:313:273 fork:57: fremovexattr:199:16 fsconfig:431:431
fsetxattr:190:7 fsmount:432:432 fsopen:430:430 fspick:433:433 fstat:5:80 fstatfs:138:44 fsync:74:82
ftruncate:77:46 futex:202:98 futimesat:261: get_mempolicy:239:236 getcpu:309:168 getcwd:79:17
getdents64:217:61 getegid:108:177 geteuid:107:175 getgid:104:176 getgroups:115:158 getitimer:36:102
getpeername:52:205 getpgid:121:155 getpgrp:111: getpid:39:172 getppid:110:173 getpriority:140:141
getrandom:318:278 getresgid:120:150 getresuid:118:148 getrlimit:97:163 getrusage:98:165 getsid:124:156
getsockname:51:204 getsockopt:55:209 gettid:186:178 gettimeofday:96:169 getuid:102:174 init_module:175:105
io_uring_enter:426:426 io_uring_register:427:427 io_uring_setup:425:425 ioctl:16:29 ioprio_set:251:30
kexec_file_load:320:294 kexec_load:246:104 keyctl:250:219 kill:62:129 landlock_add_rule:445:445
landlock_create_ruleset:444:444 landlock_restrict_self:446:446 lchown:94: link:86: linkat:265:37
listen:50:201 lremovexattr:198:15 lseek:8:62 lsetxattr:189:6 lstat:6: madvise:28:233 mbind:237:235
membarrier:324:283 memfd_create:319:279 mincore:27:232 mkdir:83: mkdirat:258:34 mknod:133: mknodat:259:33
mmap:9:222 mount:165:40 mount_setattr:442:442 move_mount:429:429 mprotect:10:226 mq_open:240:180
mq_unlink:241:181 mremap:25:216 msgctl:71:187 msgget:68:186 msgrcv:70:188 msgsnd:69:189 msync:26:227
munmap:11:215 nanosleep:35:101 newfstatat:262:79 open:2: open_by_handle_at:304:265 open_tree:428:428
openat:257:56 openat2:437:437 pause:34: perf_event_open:298:241 pidfd_getfd:438:438 pidfd_open:434:434
pidfd_send_signal:424:424 pipe:22: pipe2:293:59 pivot_root:155:41 pkey_alloc:330:289 pkey_free:331:290
pkey_mprotect:329:288 poll:7: ppoll:271:73 prctl:157:167 pread64:17:67 preadv:295:69 prlimit64:302:261
pselect6:270:72 pwrite64:18:68 pwritev:296:70 read:0:63 readlink:89: readlinkat:267:78 readv:19:65
reboot:169:142 recvfrom:45:207 recvmsg:47:212 removexattr:197:14 rename:82: renameat:264:38
renameat2:316:276 request_key:249:218 restart_syscall:219:128 rmdir:84: rseq:334:293 rt_sigaction:13:134
rt_sigpending:127:136 rt_sigprocmask:14:135 rt_sigqueueinfo:129:138 rt_sigreturn:15:139
rt_sigsuspend:130:133 rt_sigtimedwait:128:137 rt_tgsigqueueinfo:297:240 sched_get_priority_max:146:125
sched_get_priority_min:147:126 sched_getaffinity:204:123 sched_getparam:143:121 sched_getscheduler:145:120
sched_setaffinity:203:122 sched_setattr:314:274 sched_setparam:142:118 sched_setscheduler:144:119
sched_yield:24:124 seccomp:317:277 select:23: semctl:66:191 semget:64:190 semop:65:193 semtimedop:220:192
sendmsg:46:211 sendto:44:206 set_robust_list:273:99 set_tid_address:218:96 setitimer:38:103 setns:308:268
setpriority:141:140 setrlimit:160:164 setsid:112:157 setsockopt:54:208 setxattr:188:5 shmat:30:196
shmctl:31:195 shmget:29:194 shutdown:48:210 sigaltstack:131:132 signalfd4:289:74 socket:41:198
socketpair:53:199 stat:4: statfs:137:43 statx:332:291 swapoff:168:225 swapon:167:224 symlink:88:
symlinkat:266:36 sysinfo:99:179 syslog:103:116 tgkill:234:131 time:201: timer_create:222:107
timer_delete:226:111 timer_gettime:224:108 timer_settime:223:110 timerfd_create:283:85
timerfd_gettime:287:87 timerfd_settime:286:86 times:100:153 tkill:200:130 truncate:76:45 umask:95:166
umount2:166:39 uname:63:160 unlink:87: unlinkat:263:35 unshare:272:97 userfaultfd:323:282 utime:132:
utimensat:280:88 utimes:235: vfork:58: wait4:61:260 waitid:247:95 write:1:64 writev:20:66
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
