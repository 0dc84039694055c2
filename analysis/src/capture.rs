//! One host's packets in one trial, as a pcapng file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use paddlebench_control::CapturedPacket;
use paddlebench_netcode::HostId;
use paddlebench_scenario::Trial;
use pcap_file::DataLink;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionBlock;

/// Writes `pcap/trial-N/HOST.pcapng`.
pub struct CaptureFile(PcapNgWriter<BufWriter<File>>);

impl CaptureFile {
    /// Replaces the file of an earlier attempt. `folder` is the results folder.
    pub fn create(folder: &Path, trial: &Trial, host: HostId) -> io::Result<Self> {
        let folder = folder.join(format!("pcap/trial-{}", trial.number));
        fs::create_dir_all(&folder)?;
        let name = crate::folder::unique_file_name(trial.scenario.hosts.name(host), host.index());
        let file = File::create(folder.join(format!("{name}.pcapng")))?;
        let mut writer = PcapNgWriter::new(BufWriter::new(file)).map_err(io::Error::other)?;
        let interface = InterfaceDescriptionBlock::new(DataLink::RAW, 0);
        writer.write_pcapng_block(interface).map_err(io::Error::other)?;
        Ok(Self(writer))
    }

    /// The file is whole after each call.
    pub fn add(&mut self, packets: &[CapturedPacket]) -> io::Result<()> {
        for packet in packets {
            let block = EnhancedPacketBlock {
                interface_id: 0,
                timestamp: packet.since_epoch,
                original_len: packet.length,
                data: packet.bytes.as_slice().into(),
                options: Vec::new(),
            };
            self.0.write_pcapng_block(block).map_err(io::Error::other)?;
        }
        self.0.get_mut().flush()
    }
}
