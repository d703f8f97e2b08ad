//! The commands and events of one family, and the order in which they become ready.

use std::collections::{HashMap, VecDeque};

use oxcl_runtime::clock;

/// A `clk_event_t`. Numbers are never reused, so a stale handle is merely invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Event(pub u64);

pub struct Graph<Work> {
    nodes: HashMap<Event, Node<Work>>,
    ready: VecDeque<Event>,
    last: u64,
}

struct Node<Work> {
    /// The kernels' handles. A node also lives until it is complete.
    references: u32,
    /// `None` in a marker and in a user event.
    work: Option<Work>,
    is_user: bool,
    /// The incomplete events of its wait list.
    blockers: usize,
    /// One until it has ended itself, and one for each incomplete child.
    unfinished: usize,
    /// 0, or the first error of itself, its wait list or its children.
    status: i32,
    parent: Option<Event>,
    waiters: Vec<Event>,
    started: u64,
    ended: u64,
    completed: u64,
    /// Where to store its two durations.
    profile: Option<usize>,
}

impl<Work> Graph<Work> {
    /// A graph with the event of a command that is already running.
    pub fn new() -> (Self, Event) {
        let mut graph = Self { nodes: HashMap::new(), ready: VecDeque::new(), last: 0 };
        let root = graph.add(None, None);
        (graph, root)
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_valid(&self, event: Event) -> bool {
        self.nodes.contains_key(&event)
    }

    /// The status of a complete event.
    pub fn status(&self, event: Event) -> Option<i32> {
        self.nodes.get(&event).filter(|node| node.unfinished == 0).map(|node| node.status)
    }

    fn add(&mut self, parent: Option<Event>, work: Option<Work>) -> Event {
        self.last += 1;
        let node = Node {
            references: 1,
            work,
            is_user: false,
            blockers: 0,
            unfinished: 1,
            status: 0,
            parent,
            waiters: Vec::new(),
            started: 0,
            ended: 0,
            completed: 0,
            profile: None,
        };
        self.nodes.insert(Event(self.last), node);
        Event(self.last)
    }

    /// An event that is incomplete or still referenced.
    fn node(&mut self, event: Event) -> &mut Node<Work> {
        self.nodes.get_mut(&event).expect("an incomplete event stays in the graph")
    }

    pub fn add_user_event(&mut self) -> Event {
        let event = self.add(None, None);
        self.node(event).is_user = true;
        event
    }

    /// Adds a child of the running command `parent`, with one reference. The wait list is valid.
    pub fn add_command(&mut self, parent: Event, wait_list: &[Event], work: Option<Work>) -> Event {
        let event = self.add(Some(parent), work);
        self.node(parent).unfinished += 1;
        for &earlier in wait_list {
            match self.status(earlier) {
                Some(status) => self.node(event).fail(status),
                None => {
                    self.node(earlier).waiters.push(event);
                    self.node(event).blockers += 1;
                }
            }
        }
        if self.node(event).blockers == 0 {
            self.ready.push_back(event);
        }
        event
    }

    /// The next work to run. Markers, and commands whose wait list failed, end on the way.
    pub fn take_ready(&mut self) -> Option<(Event, Work)> {
        loop {
            let event = self.ready.pop_front()?;
            let node = self.node(event);
            match node.work.take().filter(|_| node.status == 0) {
                Some(work) => return Some((event, work)),
                None => self.end(event, clock::now()),
            }
        }
    }

    /// Notes that a command, which started at `started`, has ended. Its children may be left.
    pub fn end(&mut self, event: Event, started: u64) {
        let (node, now) = (self.node(event), clock::now());
        (node.started, node.ended) = (started, now);
        let mut next = Some((event, 0));
        while let Some((event, status)) = next {
            let node = self.node(event);
            node.fail(status);
            node.unfinished -= 1;
            if node.unfinished > 0 {
                return;
            }
            node.completed = now;
            node.store_profile();
            let status = node.status;
            next = node.parent.map(|parent| (parent, status));
            for waiter in std::mem::take(&mut node.waiters) {
                let node = self.node(waiter);
                node.fail(status);
                node.blockers -= 1;
                if node.blockers == 0 {
                    self.ready.push_back(waiter);
                }
            }
            self.forget_if_unused(event);
        }
    }

    pub fn set_user_status(&mut self, event: Event, status: i32) {
        if let Some(node) = self.nodes.get_mut(&event).filter(|it| it.is_user && it.unfinished > 0)
        {
            node.fail(status);
            self.end(event, clock::now());
        }
    }

    pub fn add_references(&mut self, event: Event, change: i32) {
        if let Some(node) = self.nodes.get_mut(&event) {
            node.references = node.references.saturating_add_signed(change);
            self.forget_if_unused(event);
        }
    }

    fn forget_if_unused(&mut self, event: Event) {
        if let Node { references: 0, unfinished: 0, .. } = self.node(event) {
            self.nodes.remove(&event);
        }
    }

    /// # Safety
    ///
    /// `durations` stays valid for two `u64`s as long as the graph lives.
    pub unsafe fn capture_profile(&mut self, event: Event, durations: *mut u64) {
        if let Some(node) = self.nodes.get_mut(&event) {
            node.profile = Some(durations.expose_provenance());
            node.store_profile();
        }
    }
}

impl<Work> Node<Work> {
    fn fail(&mut self, status: i32) {
        if self.status == 0 {
            self.status = status.min(0);
        }
    }

    fn store_profile(&self) {
        if let Some(address) = self.profile.filter(|_| self.unfinished == 0) {
            let durations = [self.ended - self.started, self.completed - self.started];
            // SAFETY: `capture_profile`'s caller vouched for the address.
            unsafe {
                std::ptr::with_exposed_provenance_mut::<[u64; 2]>(address)
                    .write_unaligned(durations)
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_waits_for_the_children_of_those_in_its_wait_list() {
        let (mut graph, root) = Graph::new();
        let first = graph.add_command(root, &[], Some("first"));
        let second = graph.add_command(root, &[first], Some("second"));
        graph.end(root, 0);
        assert_eq!(graph.take_ready(), Some((first, "first")));
        let grandchild = graph.add_command(first, &[], Some("grandchild"));
        graph.end(first, 0);
        assert_eq!(graph.take_ready(), Some((grandchild, "grandchild")));
        assert_eq!(graph.take_ready(), None);
        graph.end(grandchild, 0);
        assert_eq!(graph.take_ready(), Some((second, "second")));
        assert_eq!(graph.status(root), None);
        graph.end(second, 0);
        assert_eq!(graph.status(root), Some(0));
    }

    #[test]
    fn a_failed_user_event_fails_its_waiters_and_their_parent() {
        let (mut graph, root) = Graph::new();
        let gate = graph.add_user_event();
        let child = graph.add_command(root, &[gate], Some(()));
        graph.add_references(child, -1);
        graph.set_user_status(gate, -7);
        graph.end(root, 0);
        assert_eq!(graph.take_ready(), None);
        assert_eq!((graph.status(root), graph.is_valid(child)), (Some(-7), false));
    }
}
