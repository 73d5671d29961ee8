# Enterprise Linux dropped libcgroup in release 9.
%if 0%{?rhel} >= 9
%bcond_with libcgroup
%else
%bcond_without libcgroup
%endif
%bcond_without pmix

%global features %{shrink:
    WITH_LIBCGROUP=%{?with_libcgroup:yes}%{!?with_libcgroup:no}
    WITH_PMIX=%{?with_pmix:yes}%{!?with_pmix:no}}

Name:           drover
Version:        0.2.0
Release:        1%{?dist}
Summary:        Light compute node daemon for Slurm

License:        GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  clang >= 14
BuildRequires:  gcc >= 11
BuildRequires:  glibc-devel >= 2.34
BuildRequires:  make
BuildRequires:  libev-devel >= 4.33
BuildRequires:  pkgconfig(hwloc) >= 2.4
BuildRequires:  pkgconfig(jansson) >= 2.13
BuildRequires:  pkgconfig(libbpf) >= 0.5
%if %{with libcgroup}
BuildRequires:  pkgconfig(libcgroup) >= 2.0
%endif
BuildRequires:  pkgconfig(liblz4)
BuildRequires:  pkgconfig(libseccomp) >= 2.5
BuildRequires:  pkgconfig(libsystemd) >= 247
BuildRequires:  pkgconfig(munge)
BuildRequires:  pkgconfig(libcrypto) >= 1.1.1
BuildRequires:  pkgconfig(yaml-0.1)
%if %{with pmix}
BuildRequires:  pkgconfig(pmix) >= 3.2
%endif
BuildRequires:  pkgconfig(zlib)
BuildRequires:  systemd-rpm-macros
BuildRequires:  uthash-devel
BuildRequires:  uthash-static
# For the unit tests
BuildRequires:  munge
BuildRequires:  pkgconfig(cmocka)

Recommends:     munge
# For reloading the service
Requires:       /usr/bin/kill
Recommends:     logrotate
# Loaded only by the steps that use them
Recommends:     lz4-libs
Suggests:       pam
Suggests:       /usr/bin/xauth
%if %{with pmix}
Recommends:     pmix >= 3.2
%endif

%description
drover runs Slurm's jobs on a compute node, in place of Slurm's own node
daemon. The controller, the commands and the configuration stay as they are.
It keeps each job's exit status through crashes and restarts, reports a job as
out of memory exactly when the kernel killed it, and can say why a job ended.

It installs beside Slurm, and takes nothing over until its service is enabled.

%prep
%autosetup

%build
%set_build_flags
%make_build %{features}

%install
%make_install %{features} PREFIX=%{_prefix} BINDIR=%{_bindir} \
    DATADIR=%{_datadir} MANDIR=%{_mandir} UNITDIR=%{_unitdir} SYSCONFDIR=%{_sysconfdir} \
    OPTIONS_FILE=%{_sysconfdir}/sysconfig/drover
install -d %{buildroot}%{_localstatedir}/log/drover

%check
%set_build_flags
%make_build %{features} run-unit

%post
%systemd_post drover.service

%preun
%systemd_preun drover.service

%postun
%systemd_postun_with_restart drover.service

%files
%license COPYING
%doc README.md CHANGELOG.md docs packaging/monitoring
%{_bindir}/drover
%{_bindir}/drover-slurmd
%{_bindir}/drover-stepd
%{_bindir}/drover-host
%{_unitdir}/drover.service
%config(noreplace) %{_sysconfdir}/logrotate.d/drover
%config(noreplace) %{_sysconfdir}/sysconfig/drover
%dir %{_localstatedir}/log/drover
%dir %{_datadir}/bash-completion
%dir %{_datadir}/bash-completion/completions
%{_datadir}/bash-completion/completions/drover
%{_mandir}/man1/drover.1*
%{_mandir}/man5/drover.conf.5*
%{_mandir}/man7/drover-jobs.7*
%{_mandir}/man7/drover-limits.7*
%{_mandir}/man7/drover-socket.7*
%{_mandir}/man8/drover-slurmd.8*
%{_mandir}/man8/drover-stepd.8*
%{_mandir}/man8/drover-host.8*

%changelog
* Fri Jan 01 2027 The drover project <drover@localhost> - 0.2.0-1
- Release 0.2.0; CHANGELOG.md has the steps that an upgrade needs

* Fri Dec 25 2026 The drover project <drover@localhost> - 0.1.0-1
- First package
